// Package child starts processes that cannot outlive the test binary, even if it is killed.
//
// Each has a guard: a shell that blocks on a pipe which only this process can write to. However this process ends, the
// kernel closes the pipe, and the guard cleans up.
package child

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A Guard runs a command when it is triggered or when this process ends, whichever comes first.
type Guard struct {
	shell *exec.Cmd
	pipe  io.Closer
}

// NewGuard arms a guard for the command argv.
func NewGuard(argv ...string) (*Guard, error) {
	// The kernel sends SIGHUP to an orphaned group that has a paused member, which must not end the guard.
	shell := exec.Command("sh", append([]string{"-c", `trap '' HUP; read -r _; "$@"`, "guard"}, argv...)...)
	// In a group of its own, Ctrl-C does not reach it.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("start a guard: %w", err)
	}
	return &Guard{shell: shell, pipe: pipe}, nil
}

// Trigger runs the guard's command and waits for it.
func (g *Guard) Trigger() error {
	g.pipe.Close()
	return g.shell.Wait()
}

// TempDir makes a directory that its guard removes.
func TempDir(pattern string) (string, *Guard, error) {
	dir, err := os.MkdirTemp("", pattern)
	if err != nil {
		return "", nil, err
	}
	guard, err := NewGuard("rm", "-rf", dir)
	return dir, guard, err
}

// A Process is a running command. Whatever it starts in turn ends with it.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd in the process group of a guard that will kill that group.
func Start(cmd *exec.Cmd) (*Process, error) {
	guard, err := NewGuard("kill", "-KILL", "0")
	if err != nil {
		return nil, err
	}
	// The guard kills itself with the rest, so its status says nothing.
	sweep := func() { _ = guard.Trigger() }
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.shell.Process.Pid}
	if err := cmd.Start(); err != nil {
		sweep()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		sweep()
		close(p.done)
	}()
	return p, nil
}

// StartLogged is [Start] with standard error, and standard output unless cmd has one, appended to the file at path.
func StartLogged(cmd *exec.Cmd, path string) (*Process, error) {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	return Start(cmd)
}

// Run runs cmd to its end, or kills it when ctx ends. The error is an [exec.ExitError] if the command failed.
func Run(ctx context.Context, cmd *exec.Cmd) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	p, err := Start(cmd)
	if err != nil {
		return "", "", err
	}
	err = p.Wait(ctx)
	p.Kill()
	return out.String(), errOut.String(), err
}

// Output is [Run] for a command that should succeed: if it does not, the error has all that it printed.
func Output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	stdout, stderr, err := Run(ctx, cmd)
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, stderr)
	}
	return stdout, nil
}

// Signal sends sig to the process alone.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Wait blocks until the process has ended, and returns what [exec.Cmd.Wait] did; or until ctx ends.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Kill ends the process, if it still runs, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Tail gives the last n lines of the log at path, for a failure's message.
func Tail(path string, n int) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

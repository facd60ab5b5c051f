package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"

	"kproxy/integration/child"
)

// composeDriver runs each node as a container, in a compose project of its own.
type composeDriver struct {
	compose []string // the command up to its verb
	addrs   map[string]netip.AddrPort
	relays  map[string]Relay
	cleanup *child.Guard
}

func dockerAnswers(ctx context.Context) bool {
	return exec.CommandContext(ctx, "docker", "compose", "version").Run() == nil &&
		exec.CommandContext(ctx, "docker", "info").Run() == nil
}

func newComposeDriver(path string, services []service, ports *ports) (*composeDriver, error) {
	d := &composeDriver{compose: []string{"env"}, addrs: make(map[string]netip.AddrPort), relays: make(map[string]Relay)}
	for _, s := range services {
		addr, err := ports.reserve()
		if err != nil {
			return nil, err
		}
		d.addrs[s.name] = addr
		d.compose = append(d.compose, fmt.Sprintf("%s=%d", s.portVariable(), addr.Port()))
		if s.hasRelay() {
			front, frontErr := ports.reserve()
			back, backErr := ports.reserve()
			if err := errors.Join(frontErr, backErr); err != nil {
				return nil, err
			}
			d.relays[s.name] = Relay{Front: front.String(), Back: back.String()}
			d.compose = append(d.compose,
				fmt.Sprintf("%s_FRONT=%d", s.portVariable(), front.Port()), fmt.Sprintf("%s_BACK=%d", s.portVariable(), back.Port()))
		}
	}
	d.compose = append(d.compose, "docker", "compose", "--file", path, "--project-name", "kproxy-test-"+strconv.Itoa(os.Getpid()))
	var err error
	d.cleanup, err = child.NewGuard(d.command("down", "--volumes", "--timeout", "0").Args...)
	return d, err
}

func (d *composeDriver) command(args ...string) *exec.Cmd {
	cmd := exec.Command(d.compose[0], d.compose[1:]...)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

func (d *composeDriver) run(ctx context.Context, args ...string) error {
	_, err := child.Output(ctx, d.command(args...))
	return err
}

func (d *composeDriver) addr(name string) string     { return d.addrs[name].String() }
func (d *composeDriver) toolAddr(name string) string { return name + ":19092" }
func (d *composeDriver) relay(name string) Relay     { return d.relays[name] }

func (d *composeDriver) tool(name, class string, args ...string) *exec.Cmd {
	return d.command(append([]string{"exec", "-T", name, "/opt/kafka/bin/kafka-run-class.sh", class}, args...)...)
}

func (d *composeDriver) start(ctx context.Context, name string) error {
	return d.run(ctx, "up", "--detach", "--no-recreate", name)
}

func (d *composeDriver) stop(ctx context.Context, name string) error {
	return d.run(ctx, "stop", name)
}

func (d *composeDriver) kill(ctx context.Context, name string) error {
	return d.run(ctx, "kill", name)
}

func (d *composeDriver) pause(ctx context.Context, name string) error {
	return d.run(ctx, "pause", name)
}

func (d *composeDriver) resume(ctx context.Context, name string) error {
	return d.run(ctx, "unpause", name)
}

func (d *composeDriver) exited(name string) bool {
	ids, err := d.command("ps", "--quiet", "--status", "exited", name).Output()
	return err == nil && len(ids) > 0
}

func (d *composeDriver) logTail(name string) string {
	log, _ := d.command("logs", "--tail", strconv.Itoa(logTailLines), name).CombinedOutput()
	return string(log)
}

func (d *composeDriver) close() error { return d.cleanup.Trigger() }

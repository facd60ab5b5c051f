package child_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"kproxy/integration/await"
	"kproxy/integration/child"
)

const parentVariable = "KPROXY_TEST_DOOMED_PARENT"

// TestMain lets the test binary play a parent that is about to be killed.
func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) != "" {
		fmt.Println(doomedParent())
		os.Exit(1)
	}
	m.Run()
}

// doomedParent starts a running and a paused child that share its standard output, and then blocks.
func doomedParent() error {
	dir, _, err := child.TempDir("kproxy-child-")
	if err != nil {
		return err
	}
	for _, sig := range []os.Signal{syscall.SIGCONT, syscall.SIGSTOP} {
		cmd := exec.Command("sh", "-c", "trap '' HUP; sleep 300; :")
		cmd.Stdout = os.Stdout
		p, err := child.Start(cmd)
		if err != nil {
			return err
		}
		if err := p.Signal(sig); err != nil {
			return err
		}
	}
	fmt.Println(dir)
	_, err = io.ReadAll(os.Stdin)
	return err
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentVariable+"=1")
	parent.Stdout = w
	if _, err := parent.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(parent.Start(), w.Close(), r.SetReadDeadline(time.Now().Add(await.Patience))); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(r)
	line, _ := output.ReadString('\n')
	dir := strings.TrimSpace(line)
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("the parent printed %q: %v", line, err)
	}

	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()

	// The pipe reaches its end only when every process that inherited it is gone.
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a child lives on: %v", err)
	}
	await.That(t, "the directory is gone", func(context.Context) error {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("it is still there")
		}
		return nil
	})
}

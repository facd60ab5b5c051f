package disk

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func open(t *testing.T, path string) *Local {
	t.Helper()
	d, err := OpenLocal(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func TestDirectoryIsMadeWithItsFirstFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "var", "data")
	d, rival := open(t, path), open(t, path)
	if names, err := d.List(); names != nil || err != nil {
		t.Errorf("a missing directory lists %v, %v", names, err)
	}
	if _, err := d.Open("b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file: %v", err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading made the directory: %v", err)
	}
	for _, name := range []string{"b", "a"} {
		f, err := d.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		f.Close()
	}
	if names, err := d.List(); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("listed %v, %v", names, err)
	}
	if _, err := d.Create("a"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating a file twice: %v", err)
	}
	if _, err := rival.Create("c"); err == nil || !strings.Contains(err.Error(), "in use by another kproxy") {
		t.Errorf("one that started before the directory was made: %v", err)
	}
}

func TestTwoProcessesCannotShareADirectory(t *testing.T) {
	const variable = "KPROXY_TEST_DATA_DIR"
	if path := os.Getenv(variable); path != "" {
		open(t, path)
		return
	}
	path := t.TempDir()
	second := func() ([]byte, error) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+path)
		return child.CombinedOutput()
	}
	d := open(t, path)
	if out, err := second(); err == nil || !strings.Contains(string(out), path+" is in use by another kproxy") {
		t.Errorf("while the first runs, the second gave %v: %s", err, out)
	}
	d.Close()
	if out, err := second(); err != nil {
		t.Errorf("after the first has stopped, the second gave %v: %s", err, out)
	}
}

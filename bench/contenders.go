package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// contender is a program that takes records on a socket and produces them with
// acks=all, idempotence and no compression.
type contender struct {
	name string
	// start returns once the program takes records.
	start func(context.Context, placement) (*process, error)
}

// placement gives a contender its scratch directory and its addresses.
type placement struct {
	dir                   string
	broker, listen, admin string
	more                  []string // to listen on, for the other topics
}

func newPlacement(dir string) (placement, error) {
	addresses, err := freeAddresses(2 + topicCount)
	if err != nil {
		return placement{}, err
	}
	return placement{dir: dir, broker: addresses[0], admin: addresses[1], listen: addresses[2], more: addresses[3:]}, nil
}

// kproxy runs with its default settings and one listener.
func kproxy(binary, protocol string) contender {
	return contender{"kproxy", func(ctx context.Context, at placement) (*process, error) {
		ready := func() error {
			response, err := (&http.Client{Timeout: time.Second}).Get("http://" + at.admin + "/readyz")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("/readyz answers %s", response.Status)
			}
			return nil
		}
		return startProcess(ctx, ready, binary,
			"serve", "--brokers", at.broker, "--"+protocol, at.listen, "--topic", topic, "--admin", at.admin)
	}}
}

//go:embed rsyslog.conf
var rsyslogConfig string

const installRsyslog = "on Debian or Ubuntu: apt-get install rsyslog rsyslog-kafka"

func findRsyslog() (string, error) {
	// An ordinary user's PATH often lacks /usr/sbin.
	for _, name := range []string{"rsyslogd", "/usr/sbin/rsyslogd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("rsyslogd is not installed; " + installRsyslog)
}

func rsyslog(binary string) contender {
	return contender{"rsyslog", func(ctx context.Context, at placement) (*process, error) {
		host, port, err := net.SplitHostPort(at.listen)
		if err != nil {
			return nil, err
		}
		text := strings.NewReplacer(
			"@DIR@", at.dir, "@BROKER@", at.broker, "@TOPIC@", topic, "@HOST@", host, "@PORT@", port,
		).Replace(rsyslogConfig)
		path := filepath.Join(at.dir, "rsyslog.conf")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
		// Without omkafka, rsyslogd would start all the same and drop every line.
		if output, err := exec.CommandContext(ctx, binary, "-N1", "-f", path).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("rsyslogd refuses its configuration (%w); it needs omkafka; %s\n%s", err, installRsyslog, output)
		}
		return startProcess(ctx, accepting(at.listen), binary, "-n", "-iNONE", "-f", path)
	}}
}

package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	flagsCluster       = "default"
	defaultHTTPAddress = "127.0.0.1:8082"
)

// Flags are the command-line options that stand in for a file. An empty one
// was not given.
type Flags struct {
	Brokers []string
	// HTTP, JSONL and Lines are the addresses of listeners.
	HTTP, JSONL, Lines string
	// Topic is where Lines sends, and the default topic of JSONL.
	Topic string
	Admin string
}

// FromFlags returns a configuration with one cluster, named "default". With no
// listener flag it serves HTTP on 127.0.0.1:8082. Its error has a line for
// each problem, which names the flag.
func FromFlags(flags Flags) (*Config, error) {
	var errs []error
	cluster := defaultCluster()
	if len(flags.Brokers) == 0 {
		errs = append(errs, errors.New("--brokers is required, as in --brokers localhost:9092"))
	}
	for _, text := range flags.Brokers {
		cluster.Brokers = append(cluster.Brokers, readFlag(&errs, "--brokers", text, parseBrokers)...)
	}

	var topic string
	switch {
	case flags.Topic == "" && flags.Lines != "":
		errs = append(errs, errors.New("--lines needs --topic, to say where its records go"))
	case flags.Topic != "" && flags.Lines == "" && flags.JSONL == "":
		errs = append(errs, errors.New("--topic applies only with --lines or --jsonl; over HTTP the path names the topic"))
	case flags.Topic != "":
		topic = readFlag(&errs, "--topic", flags.Topic, parseTopic)
	}

	bound := bindings{}
	cfg := &Config{
		Clusters:       map[string]Cluster{flagsCluster: cluster},
		DefaultCluster: flagsCluster,
		Routes:         map[string]Route{},
		DataDir:        defaultDataDir,
		Limits:         DefaultLimits(),
	}
	cfg.Admin.Address = readFlag(&errs, "--admin", cmp.Or(flags.Admin, DefaultAdminAddress), bound.admin("--admin", false))
	if flags.JSONL == "" && flags.Lines == "" {
		flags.HTTP = cmp.Or(flags.HTTP, defaultHTTPAddress)
	}
	for _, l := range []Listener{
		{Protocol: HTTP, Address: flags.HTTP},
		{Protocol: JSONL, Address: flags.JSONL, Topic: topic},
		{Protocol: Lines, Address: flags.Lines, Topic: topic},
	} {
		if l.Address == "" {
			continue
		}
		l.Name, l.ReplyTimeout = string(l.Protocol), cfg.Limits.ReplyTimeout
		l.Address = readFlag(&errs, "--"+l.Name, l.Address, bound.listener("--"+l.Name))
		cfg.Listeners = append(cfg.Listeners, l)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return cfg, nil
}

func readFlag[T any](errs *[]error, flag, text string, parse func(string) (T, error)) T {
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		*errs = append(*errs, fmt.Errorf("%s %s: %w", flag, quote(text), err))
	}
	return value
}

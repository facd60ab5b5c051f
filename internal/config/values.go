package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"kproxy/internal/record"
)

// The parsers here never put their input in an error: it may have come from
// the environment.

// oneOf returns a parser of the given lower-case words, in any letter case.
func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if value := T(strings.ToLower(s)); slices.Contains(choices, value) {
			return value, nil
		}
		return "", fmt.Errorf("must be %s", either(choices))
	}
}

func either[T ~string](choices []T) string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return english.WordSeries(words, "or")
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseCount(s string) (int32, error) {
	n, err := strconv.ParseInt(s, 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("must be a whole number from 1 to %d", math.MaxInt32)
	}
	return int32(n), nil
}

func parseSize(s string) (int64, error) {
	// The library would read 1,5MiB as 15MiB, and 1.000 as one byte.
	if strings.Contains(s, ",") || strings.Contains(s, ".") && strings.Trim(s, "0123456789. bB") == "" {
		return 0, errors.New("is ambiguous; write a size as in 1500000 or 1.5MiB")
	}
	n, err := humanize.ParseBytes(s)
	if err != nil || n < 1 || n > math.MaxInt64 {
		return 0, errors.New("must be a size above zero, such as 512KiB or 16MiB")
	}
	return int64(n), nil
}

func formatSize(n int64) string {
	return strings.Replace(humanize.IBytes(uint64(n)), ".0 ", " ", 1)
}

var spacedUnit = regexp.MustCompile(`\s*(\pL+)\s*`)

func parseDelay(s string) (time.Duration, error) {
	d, err := time.ParseDuration(spacedUnit.ReplaceAllString(strings.ToLower(s), "$1"))
	if err != nil {
		return 0, errors.New("must be a time with its unit (ms, s, m or h), such as 30s")
	}
	if d < 0 {
		return 0, errors.New("cannot be negative")
	}
	return d, nil
}

func parseTimeout(s string) (time.Duration, error) {
	d, err := parseDelay(s)
	if err == nil && d == 0 {
		return 0, errors.New("must be above zero")
	}
	return d, err
}

// parseName checks the name of a cluster or a listener, which people type in
// commands and read in logs.
func parseName(s string) (string, error) {
	unfit := func(r rune) bool { return r == ' ' || r == '/' || !unicode.IsPrint(r) }
	if s == "" || len(s) > maxShown || strings.ContainsFunc(s, unfit) {
		return "", fmt.Errorf(`a name has 1 to %d printable characters, with no space or "/"`, maxShown)
	}
	return s, nil
}

func parseText(s string) (string, error) {
	if s == "" {
		return "", errors.New("cannot be empty")
	}
	return s, nil
}

func parseTopic(s string) (string, error) {
	if record.IsInternalTopic(s) {
		return "", errors.New("is one of Kafka's internal topics, which are closed to senders")
	}
	return s, record.CheckTopic(s)
}

func separatorParser(protocol Protocol) func(string) (string, error) {
	return func(s string) (string, error) {
		switch {
		case s == "":
			return "", errors.New("cannot be empty; leave the key out for null keys")
		case protocol == Lines && strings.Contains(s, "\n"):
			return "", errors.New("cannot hold a line feed, which ends the record")
		case protocol == NUL && strings.Contains(s, "\x00"):
			return "", errors.New("cannot hold a NUL, which ends the record")
		case s == `\t`:
			return "", errors.New(`is a backslash and a t; for a tab write "\t", in double quotes`)
		}
		return s, nil
	}
}

func parseLengthBytes(s string) (int, error) {
	if s != "2" && s != "4" {
		return 0, errors.New("must be 2 or 4")
	}
	return strconv.Atoi(s)
}

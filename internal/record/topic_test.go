package record

import (
	"errors"
	"strings"
	"testing"
)

func TestCheckTopic(t *testing.T) {
	for name, want := range map[string]error{
		"orders.v1":              nil,
		"azAZ09._-":              nil,
		"...":                    nil,
		strings.Repeat("a", 249): nil,
		strings.Repeat("a", 250): errTopicTooLong,
		"":                       errTopicEmpty,
		".":                      errTopicDots,
		"..":                     errTopicDots,
		"a b":                    errTopicCharacter,
		"a/b":                    errTopicCharacter,
		"orders\r":               errTopicCharacter,
		"café":                   errTopicCharacter,
	} {
		if got := CheckTopic(name); !errors.Is(got, want) {
			t.Errorf("CheckTopic(%q) = %v, want %v", name, got, want)
		}
	}
}

func TestIsInternalTopic(t *testing.T) {
	for name, want := range map[string]bool{
		"__consumer_offsets":  true,
		"__transaction_state": true,
		"__cluster_metadata":  true,
		"__app_state":         false,
		"orders":              false,
	} {
		if got := IsInternalTopic(name); got != want {
			t.Errorf("IsInternalTopic(%q) = %v, want %v", name, got, want)
		}
	}
}

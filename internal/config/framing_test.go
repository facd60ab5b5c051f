package config

import "testing"

func withListener(keys string) string {
	return oneCluster + "listeners: [{name: l, address: ':1', " + keys + "}]"
}

func TestKeysOfFramedAndKafkaListeners(t *testing.T) {
	for keys, want := range map[string]Listener{
		`protocol: nul, topic: t, key_separator: "\n", null_marker: ""`: {Protocol: NUL, Topic: "t", KeySeparator: "\n", NullMarker: new("")},
		`protocol: Syslog, topic: t, key_field: " Id"`:                  {Protocol: Syslog, Topic: "t", KeyField: " Id"},
		`protocol: length, topic: t, null_marker: "null"`:               {Protocol: Length, Topic: "t", LengthBytes: 4, NullMarker: new("null")},
		`protocol: length, topic: t, length_bytes: 2`:                   {Protocol: Length, Topic: "t", LengthBytes: 2},
		`protocol: kafka, advertise: "[::1]:9192"`:                      {Protocol: Kafka, Advertise: "[::1]:9192"},
	} {
		want.Name, want.Address, want.ReplyTimeout = "l", ":1", DefaultLimits().ReplyTimeout
		assertEqual(t, mustParse(t, withListener(keys)).Listeners[0], want)
	}
}

func TestMistakesInFramedAndKafkaListeners(t *testing.T) {
	for keys, want := range map[string]string{
		`protocol: syslog`: "topic: is required",
		`protocol: length, topic: t, length_bytes: 3`:              "must be 2 or 4",
		`protocol: nul, topic: t, length_bytes: 2`:                 "length_bytes: applies only where the protocol is length",
		`protocol: nul, topic: t, key_separator: "\0"`:             "cannot hold a NUL",
		`protocol: nul, topic: t, key_separator: a, key_field: id`: "key_field: cannot be combined with key_separator",
		`protocol: jsonl, null_marker: x`:                          "null_marker: applies only where",
		`protocol: kafka, topic: t`:                                "topic: applies only where",
		`protocol: kafka, advertise: "0.0.0.0:9192"`:               "must be a host and port that clients can reach",
	} {
		_, err := Parse("k.yaml", []byte(withListener(keys)))
		assertProblems(t, err, want)
	}
}

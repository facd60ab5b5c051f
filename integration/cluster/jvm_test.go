package cluster

import (
	"maps"
	"strings"
	"testing"
)

func TestLocalNodesDifferFromTheComposeFileOnlyInAddressesAndDirectories(t *testing.T) {
	d := &jvmDriver{dir: "/data", nodes: make(map[string]*jvmNode)}
	for _, s := range composeServices(t) {
		d.nodes[s.name] = &jvmNode{service: s, front: "front:5", listeners: map[string]string{
			"HOST": s.name + ":1", "INTERNAL": s.name + ":2", "CONTROLLER": s.name + ":3", "RELAY": s.name + ":4",
		}}
	}
	node := d.nodes["new-2"]
	want := node.properties()
	if want["min.insync.replicas"] != "2" || want["node.id"] != "2" || want["heap.opts"] != "" {
		t.Fatalf("new-2 has the settings %v", want)
	}
	want["listeners"] = "INTERNAL://new-2:2,HOST://new-2:1,RELAY://new-2:4"
	want["advertised.listeners"] = "INTERNAL://new-2:2,HOST://new-2:1,RELAY://front:5"
	want["controller.quorum.voters"] = "100@new-controller:3"
	want["log.dirs"] = "/data/new-2"
	if got := d.properties(node); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestComposeFileAgreesWithTheDrivers(t *testing.T) {
	for _, s := range composeServices(t) {
		_, version, _ := strings.Cut(s.Image, ":")
		if !strings.Contains(string(kafkaPOM), "<kafka.version>"+version+"</kafka.version>") {
			t.Errorf("%s runs %s, and pom.xml names another version", s.name, s.Image)
		}
		advertised := s.properties()["advertised.listeners"]
		inside, outside := "://"+new(composeDriver).toolAddr(s.name), hostListener+"://127.0.0.1:${"+s.portVariable()+":-"
		if s.isBroker() && (!strings.Contains(advertised, inside) || !strings.Contains(advertised, outside)) {
			t.Errorf("%s advertises %s, want %s and %s in it", s.name, advertised, inside, outside)
		}
	}
}

func composeServices(t *testing.T) []service {
	t.Helper()
	services, err := readServices("../../docker-compose.yml")
	if err != nil || len(services) != 5 {
		t.Fatalf("read %d nodes, want 5: %v", len(services), err)
	}
	return services
}

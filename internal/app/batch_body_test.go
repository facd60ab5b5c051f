package app_test

import (
	"strings"
	"testing"

	it "kproxy/internal/ingest/ingesttest"
)

func TestABatchAsPeopleSaveItIsStoredCleanlyOrRefusedWithTheCause(t *testing.T) {
	c, p := startRig(t, "")
	const one = `{"key": "order-7", "value": "v"}`
	url := "http://" + p.address("http") + "/v1/topics/orders/batch"
	var want []string
	for _, clean := range []string{one + "\n" + one + "\n", "[\n  " + one + ",\n  " + one + "\n]\n"} {
		for _, body := range []string{strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, strings.NewReplacer(" ", "\t", "\n", "\t\n").Replace(clean)} {
			if status, reply := p.call("POST", url, "", "Application/JSON", body); status != 200 {
				t.Errorf("%q gets %d %s", body, status, reply)
			}
			want = append(want, `1 "order-7"="v"`, `1 "order-7"="v"`)
		}
		last := strings.LastIndex(clean, "key")
		status, reply := p.call("POST", url, "", "", clean[:last]+"Key"+clean[last+len("key"):])
		if status != 400 || !strings.Contains(reply, `record 2: unknown field \"Key\"`) {
			t.Errorf("a capital letter gets %d %s", status, reply)
		}
	}
	it.Equal(t, c.stored(len(want)), want...)
}

package admin_test

import (
	"net/http"
	"strings"
	"testing"

	it "kproxy/internal/ingest/ingesttest"
)

func TestThePagesFilesNeedNoTokenAndAllowNothingFromOutside(t *testing.T) {
	for path, kind := range map[string]string{"/": "text/html", "/page/main.js": "javascript", "/page/page.css": "text/css"} {
		reply := get(users, path)
		policy := reply.Header().Get("Content-Security-Policy")
		if reply.Code != http.StatusOK || !strings.Contains(reply.Header().Get("Content-Type"), kind) || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: got %d with %v", path, reply.Code, reply.Header())
		}
	}
	it.Equal(t, []int{get(users, "/page/none.js").Code, get(users, "/elsewhere").Code}, 404, 404)
}

func TestHistoryCanBeLimitedToTheLastChanges(t *testing.T) {
	for query, want := range map[string]string{"": "123", "last=2": "23", "last=9": "123", "last=0": ""} {
		var got strings.Builder
		for _, after := range strings.Split(get(nil, "/api/v1/history?"+query).Body.String(), `"attempt":`)[1:] {
			got.WriteByte(after[0])
		}
		it.Equal(t, []string{got.String()}, want)
	}
	it.Equal(t, []int{get(nil, "/api/v1/history?last=-1").Code}, 400)
}

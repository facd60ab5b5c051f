package httpin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"kproxy/internal/ingest/restjson"
	"kproxy/internal/record"
)

// api is a family of routes, which share the shape of their errors.
type api uint8

const (
	native api = iota
	restV2     // and v1
	restV3
)

// route is one pattern that the listener answers. A path that is about a topic
// names it {topic}. Records are taken by POST, and by no other method.
type route struct {
	api          api
	method, path string // no method matches any
	handler      func(*exchange)
}

// routes lists all that the listener answers, its refusals included.
func routes() []route {
	const v3Topic = "/v3/clusters/{cluster}/topics/{topic}"
	served := []route{
		{native, http.MethodPost, "/v1/topics/{topic}", (*exchange).postRecord},
		{native, http.MethodPost, "/v1/topics/{topic}/batch", (*exchange).postBatch},

		{restV2, http.MethodPost, "/topics/{topic}", (*exchange).postRecords},
		{restV2, http.MethodPost, "/topics/{topic}/partitions/{partition}", (*exchange).postRecords},
		{restV2, http.MethodGet, "/topics", (*exchange).getTopics},
		{restV2, http.MethodGet, "/topics/{topic}", (*exchange).getTopic},
		{restV2, http.MethodGet, "/topics/{topic}/partitions", (*exchange).getPartitions},
		{restV2, http.MethodGet, "/topics/{topic}/partitions/{partition}", (*exchange).getPartition},
		{restV2, http.MethodGet, "/brokers", (*exchange).getBrokers},
		{restV2, http.MethodGet, "/{$}", (*exchange).getRoot},

		{restV3, http.MethodPost, v3Topic + "/records", (*exchange).postStream},
		{restV3, http.MethodPost, v3Topic + "/records:batch", (*exchange).postEntries},
		{restV3, http.MethodGet, "/v3/clusters", (*exchange).getClusters},
	}
	for _, r := range served {
		if r.api != native && !strings.HasSuffix(r.path, "{$}") { // the REST Proxy ignores a last slash
			r.path += "/{$}"
			served = append(served, r)
		}
	}
	return slices.Concat(served, wrongMethods(served), []route{
		{native, "", "/", (*exchange).notFound},
		{restV2, "", "/topics/", (*exchange).notFound},
		{restV2, "", "/consumers/", (*exchange).notFound},
		{restV3, "", "/v3/", (*exchange).notFound},
	})
}

// wrongMethods returns a route for each path, for the methods that it lacks.
func wrongMethods(served []route) (refusals []route) {
	methods := map[string][]string{}
	for _, r := range served {
		if methods[r.path] == nil {
			refusals = append(refusals, route{r.api, "", r.path, func(x *exchange) { x.wrongMethod(methods[r.path]) }})
		}
		methods[r.path] = append(methods[r.path], r.method)
	}
	return refusals
}

func (p *Protocol) mux() http.Handler {
	mux := http.NewServeMux()
	for _, r := range routes() {
		mux.Handle(r.method+" "+r.path, p.handle(r))
	}
	return mux
}

func (x *exchange) wrongMethod(allowed []string) {
	x.w.Header().Set("Allow", strings.Join(allowed, ", "))
	x.failWith(http.StatusMethodNotAllowed, record.Errorf(record.BadRequest, "this path takes %s", strings.Join(allowed, " or ")))
}

func (x *exchange) notFound() {
	hint := "POST to /v1/topics/{topic} or /v1/topics/{topic}/batch"
	if x.api != native {
		hint = "of the REST Proxy's routes, kproxy has those that produce, and those that look topics and brokers up"
	}
	x.failWith(http.StatusNotFound, record.Errorf(record.BadRequest, "no such path; %s", hint))
}

// failWith answers with one error, in the shape that the route's API gives it.
// A status of 0 means that of the error's code.
func (x *exchange) failWith(status int, err *record.Error) {
	if x.api == native {
		x.reply(cmp.Or(status, err.Code.HTTPStatus()), record.Failure(err))
		return
	}
	body, status := restjson.AppendFault(nil, &restjson.Fault{Err: err, Status: status})
	x.begin(status)
	x.write(body)
}

// replyType is the Content-Type of the reply. On the v1 and v2 routes it is the
// first of the REST Proxy's types that the caller accepts.
func (x *exchange) replyType() string {
	if x.api != restV2 {
		return "application/json"
	}
	for item := range strings.SplitSeq(x.r.Header.Get("Accept"), ",") {
		switch t := restjson.MediaType(item); t {
		case "application/vnd.kafka.v1+json", "application/vnd.kafka.v2+json", "application/vnd.kafka+json", "application/json":
			return t
		}
	}
	if strings.Contains(x.r.Header.Get("Content-Type"), ".v1+") {
		return "application/vnd.kafka.v1+json"
	}
	return "application/vnd.kafka.v2+json"
}

package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"

	"github.com/twmb/franz-go/pkg/kgo"

	"kproxy/integration/history"
	"kproxy/integration/sender"
)

// The REST families are for runs in which every record is written: any other reply ends the connection.

// RESTv2 posts one batch at a time to the REST Proxy's v2 route, in the binary format.
func RESTv2() Family {
	return Family{
		Name: "REST v2", Protocol: "http", Replies: true, Lockstep: true, MaxBatch: maxBatch,
		Shape: history.Shape{Keys: keys, ValueBytes: valueBytes},
		Dial:  overTCP(func(s socket) Client { return restV2Client{s} }),
	}
}

// RESTv3 streams records to the REST Proxy's v3 route, all in one request.
func RESTv3() Family {
	return Family{
		Name: "REST v3", Protocol: "http", Replies: true, MaxBatch: maxBatch,
		Shape: history.Shape{Keys: keys, Headers: true, ValueBytes: valueBytes},
		Dial:  overTCP(func(s socket) Client { return &restV3Client{socket: s} }),
	}
}

// okBody reads the next response's head, and gives its body if the status is 200.
func (s socket) okBody() (io.ReadCloser, error) {
	if _, err := s.in.Peek(1); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(s.in, nil)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // the status is the error
		return nil, fmt.Errorf("the reply was %d %.300s", response.StatusCode, text)
	}
	return response.Body, nil
}

type restV2Client struct{ socket }

func (c restV2Client) Send(records []kgo.Record) error {
	var objects []map[string][]byte
	for _, r := range records {
		objects = append(objects, map[string][]byte{"key": r.Key, "value": r.Value})
	}
	body, err := json.Marshal(map[string]any{"records": objects})
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, "http://"+c.RemoteAddr().String()+"/topics/"+c.route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/vnd.kafka.binary.v2+json")
	return request.Write(c.TCPConn)
}

func (c restV2Client) Receive() (results []sender.Result, err error) {
	body, err := c.okBody()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var reply struct {
		Offsets []struct {
			Partition int32
			Offset    int64
			Error     string
		}
	}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("the body of a reply: %w", err)
	}
	for _, o := range reply.Offsets {
		if o.Error != "" {
			return nil, fmt.Errorf("a record failed under status 200: %s", o.Error)
		}
		results = append(results, sender.Result{Outcome: "written", Partition: o.Partition, Offset: o.Offset})
	}
	return results, nil
}

type restV3Client struct {
	socket
	chunks  io.WriteCloser // the request's body, once it has begun
	replies *json.Decoder  // the response's
}

func (c *restV3Client) Send(records []kgo.Record) error {
	var out bytes.Buffer
	for _, r := range records {
		var headers []map[string]any
		for _, h := range r.Headers {
			headers = append(headers, map[string]any{"name": h.Key, "value": h.Value})
		}
		if err := json.NewEncoder(&out).Encode(map[string]any{
			"key": map[string]any{"type": "BINARY", "data": r.Key}, "value": map[string]any{"type": "BINARY", "data": r.Value}, "headers": headers,
		}); err != nil {
			return err
		}
	}
	if c.chunks == nil {
		if _, err := fmt.Fprintf(c, "POST /v3/clusters/any/topics/%s/records HTTP/1.1\r\nHost: %s\r\n"+
			"Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n", c.route, c.RemoteAddr()); err != nil {
			return err
		}
		c.chunks = httputil.NewChunkedWriter(c.TCPConn)
	}
	_, err := c.chunks.Write(out.Bytes())
	return err
}

func (c *restV3Client) Receive() ([]sender.Result, error) {
	if c.replies == nil {
		body, err := c.okBody()
		if err != nil {
			return nil, err
		}
		c.replies = json.NewDecoder(body)
	}
	var reply struct {
		Code      int `json:"error_code"`
		Message   string
		Partition int32 `json:"partition_id"`
		Offset    int64
	}
	if err := c.replies.Decode(&reply); err != nil {
		return nil, err
	}
	if reply.Code != http.StatusOK {
		return nil, fmt.Errorf("a record had the reply %d %s", reply.Code, reply.Message)
	}
	return []sender.Result{{Outcome: "written", Partition: reply.Partition, Offset: reply.Offset}}, nil
}

// CloseWrite ends the request's body, at which the response's ends too.
func (c *restV3Client) CloseWrite() error {
	if c.chunks == nil {
		return c.socket.CloseWrite()
	}
	_, err := io.WriteString(c, "0\r\n\r\n")
	return err
}

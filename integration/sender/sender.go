// Package sender speaks kproxy's protocols as an application would, from outside its process and without its code.
//
// Functions here return errors and take no [testing.TB], so they can run on any goroutine.
package sender

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"kproxy/integration/await"
)

// A Record is a record to send. A nil key or value is null, and an empty one is empty.
type Record struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
	Partition  *int32
	Timestamp  time.Time
}

// A Header is one header of a record. A nil value is null.
type Header struct {
	Name  string
	Value []byte
}

// A Result is kproxy's answer for one record.
type Result struct {
	Outcome   string `json:"outcome"`
	Cluster   string `json:"cluster"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Code      string `json:"code"`
	Message   string `json:"message"`
}

// A Reply is the answer to an HTTP request: one result, or for a batch a list of them.
type Reply struct {
	Status int `json:"-"`
	Result
	Results []Result `json:"results"`
}

// Post sends one record in a request of its own.
func Post(addr string, r Record) (Reply, error) {
	return post(addr, r.Target(), r.Value)
}

// Target gives the path and query of a request whose body is the record's value.
func (r Record) Target() string {
	return "/v1/topics/" + url.PathEscape(r.Topic) + "?" + r.query().Encode()
}

// PostBatch sends records in one request.
func PostBatch(addr, topic string, records []Record) (Reply, error) {
	body, err := json.Marshal(records)
	if err != nil {
		return Reply{}, err
	}
	return post(addr, "/v1/topics/"+url.PathEscape(topic)+"/batch", body)
}

func post(addr, target string, body []byte) (Reply, error) {
	client := http.Client{Timeout: await.Patience}
	response, err := client.Post("http://"+addr+target, "application/octet-stream", bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("the body of a %d reply: %w", reply.Status, err)
	}
	return reply, nil
}

// A Conn is a connection to a TCP listener. Each read and write has [await.Patience] to finish. One goroutine may
// send while another receives.
type Conn struct {
	conn    net.Conn
	results *json.Decoder
}

// Dial connects to a TCP listener.
func Dial(addr string) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", addr, await.Patience)
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn, results: json.NewDecoder(conn)}, nil
}

// Write sends raw bytes.
func (c *Conn) Write(data []byte) (int, error) {
	if err := c.conn.SetWriteDeadline(time.Now().Add(await.Patience)); err != nil {
		return 0, err
	}
	return c.conn.Write(data)
}

// Send sends records to a jsonl listener without waiting for their results.
func (c *Conn) Send(records ...Record) error {
	buffer := bufio.NewWriterSize(c, 64<<10)
	encoder := json.NewEncoder(buffer)
	for _, r := range records {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// Receive reads the next result from a jsonl listener.
func (c *Conn) Receive() (Result, error) {
	var result Result
	if err := c.conn.SetReadDeadline(time.Now().Add(await.Patience)); err != nil {
		return result, err
	}
	err := c.results.Decode(&result)
	return result, err
}

// Exchange sends records to a jsonl listener, pipelined, and gives their results.
func (c *Conn) Exchange(records ...Record) ([]Result, error) {
	sent := make(chan error, 1)
	go func() { sent <- c.Send(records...) }()
	results := make([]Result, len(records))
	for i := range results {
		var err error
		if results[i], err = c.Receive(); err != nil {
			return results[:i], errors.Join(fmt.Errorf("result %d of %d: %w", i+1, len(records), err), c.Close(), <-sent)
		}
	}
	return results, <-sent
}

// Close closes the connection.
func (c *Conn) Close() error { return c.conn.Close() }

// Stream connects, sends all of data and closes, as a sender without replies does.
func Stream(addr string, data io.Reader) error {
	conn, err := Dial(addr)
	if err != nil {
		return err
	}
	_, err = io.Copy(conn, data)
	return errors.Join(err, conn.Close())
}

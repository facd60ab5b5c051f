package restjson

import (
	"net/http"

	"kproxy/internal/record"
)

// Fault is why a request, or a record of a stream, is refused.
type Fault struct {
	Err *record.Error
	// Status, if not 0, is both the HTTP status and the error_code, where the
	// REST Proxy draws a finer line than Err's code does.
	Status int
	// Malformed is set if the text is not JSON.
	Malformed bool
}

func badRequest(format string, args ...any) *record.Error {
	return record.Errorf(record.BadRequest, format, args...)
}

func malformed(format string, args ...any) *Fault {
	return &Fault{Err: badRequest(format, args...), Malformed: true}
}

func unprocessable(format string, args ...any) *Fault {
	return &Fault{Err: badRequest(format, args...), Status: http.StatusUnprocessableEntity}
}

// The REST Proxy's error codes that are not plain HTTP statuses.
const (
	notAuthenticated  = 40101
	notAllowed        = 40301
	topicNotFound     = 40401
	partitionNotFound = 40402
	kafkaError        = 50002
	retriableError    = 50003
)

// errorCodes is the one mapping from kproxy's codes to the REST Proxy's. code
// is for a request or a v3 record, and inOffsets for a v1 or v2 record. It goes
// by HTTP status, so that every code of kproxy's has its place.
func errorCodes(c record.Code) (code, inOffsets int) {
	switch status := c.HTTPStatus(); {
	case c == record.UnknownPartition:
		return partitionNotFound, kafkaError
	case status == http.StatusNotFound:
		return topicNotFound, kafkaError
	case status == http.StatusUnauthorized:
		return notAuthenticated, kafkaError
	case status == http.StatusForbidden:
		return notAllowed, kafkaError
	case status == http.StatusTooManyRequests:
		return status, retriableError
	case status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return retriableError, retriableError
	case status < http.StatusInternalServerError:
		return status, kafkaError
	}
	return kafkaError, kafkaError
}

// RequestFault returns the error of a v1 or v2 request that failed as a whole,
// because of where it was sent, and nil if its records have fates of their own.
func RequestFault(results []record.Result) *record.Error {
	for i := range results {
		if results[i].Outcome != record.Rejected {
			return nil
		}
		switch code, _ := errorCodes(results[i].Err.Code); code {
		case notAuthenticated, notAllowed, topicNotFound, partitionNotFound:
		default:
			return nil
		}
	}
	return results[0].Err
}

// placeOf returns where a record that did not fail is, or -1 twice if kproxy
// has taken it and Kafka has yet to.
func placeOf(r *record.Result) (partition, offset int64) {
	if r.Outcome != record.Written {
		return -1, -1
	}
	return int64(r.Partition), r.Offset
}

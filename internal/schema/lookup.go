package schema

import "time"

// Lookup is a query on its way, or its answer. Many senders may wait for one.
type Lookup struct {
	began   time.Time
	done    chan struct{}
	schema  *Schema
	failure *Failure
}

func answered(schema *Schema, failure *Failure) *Lookup {
	l := &Lookup{done: make(chan struct{}), schema: schema, failure: failure}
	close(l.done)
	return l
}

// Done is closed once Wait would not block.
func (l *Lookup) Done() <-chan struct{} { return l.done }

// Began is when the query was sent.
func (l *Lookup) Began() time.Time { return l.began }

// Wait returns the answer.
func (l *Lookup) Wait() (*Schema, *Failure) {
	<-l.done
	return l.schema, l.failure
}

// WaitUntilAged is Wait that gives up once the look-up is that old.
func (l *Lookup) WaitUntilAged(age time.Duration) (*Schema, *Failure) {
	select {
	case <-l.done:
		return l.Wait()
	default:
	}
	select {
	case <-l.done:
		return l.Wait()
	case <-time.After(time.Until(l.began.Add(age))):
		return nil, errLate
	}
}

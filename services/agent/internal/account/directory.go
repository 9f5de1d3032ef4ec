package account

import (
	"fmt"
	"maps"
	"time"
)

const (
	// freshFor lets a gang's workers share one lookup.
	freshFor = 10 * time.Second
	// patience is well within a launch's usual timeout, so that the job is told the cause.
	patience = 30 * time.Second
	// lookupsAtOnce bounds the threads that a hung server can hold.
	lookupsAtOnce = 64
)

// A Directory looks users up in the background, since the system's database may be a server that
// hangs. It is not safe for concurrent use.
type Directory struct {
	lookup   func(name string) (*Account, error)
	queries  map[string]*query
	slots    chan struct{}
	answered chan struct{}
}

type query struct {
	askedAt time.Time
	done    chan struct{} // closed once the rest is set

	answeredAt time.Time
	account    *Account
	err        error
}

func (q *query) isDone() bool {
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

// NewDirectory returns one that asks a function such as Lookup.
func NewDirectory(lookup func(name string) (*Account, error)) *Directory {
	return &Directory{
		lookup: lookup, queries: map[string]*query{}, slots: make(chan struct{}, lookupsAtOnce),
		answered: make(chan struct{}, 1),
	}
}

// Answered says when it is worth calling Settled again. A nil Directory never does.
func (d *Directory) Answered() <-chan struct{} {
	if d == nil {
		return nil
	}
	return d.answered
}

// Expire forgets the answers that are no longer fresh. Until it is called again, a user that has been settled stays
// settled. A nil Directory has none.
func (d *Directory) Expire() {
	if d == nil {
		return
	}
	maps.DeleteFunc(d.queries, func(_ string, q *query) bool {
		return q.isDone() && time.Since(q.answeredAt) > freshFor
	})
}

// Settled reports whether a user has an answer, or has waited too long for one. If neither, one has been asked for.
func (d *Directory) Settled(name string) bool {
	if q := d.queries[name]; q != nil {
		return q.isDone() || time.Since(q.askedAt) >= patience
	}
	q := &query{askedAt: time.Now(), done: make(chan struct{})}
	d.queries[name] = q
	go d.answer(name, q)
	return false
}

func (d *Directory) answer(name string, q *query) {
	d.slots <- struct{}{}
	q.account, q.err = d.lookup(name)
	<-d.slots
	q.answeredAt = time.Now()
	close(q.done)
	select {
	case d.answered <- struct{}{}:
	default:
	}
}

// Find returns what has been settled about a user.
func (d *Directory) Find(name string) (*Account, error) {
	if q := d.queries[name]; q != nil && q.isDone() {
		return q.account, q.err
	}
	return nil, fmt.Errorf("the node's user database has not answered about the Unix user %q within %s", name, patience)
}

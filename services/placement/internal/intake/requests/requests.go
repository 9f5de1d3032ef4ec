// Package requests records which job each request created, so that a retried request takes effect only once.
//
// Requests are kept for a day, so this is the only part of the placement service whose memory grows with finished jobs.
// It therefore uses a custom hash table, which has no pointers and takes 32 bytes for each request, whatever the caller
// sends.
package requests

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	pageSize = 1024
	// maxChain is how many requests share a bucket, on average, before the buckets are doubled.
	maxChain = 4
)

// Memory holds the requests of the last work.RequestMemory. The zero Memory is empty.
//
// Requests are numbered from 1 as they come, and expire in that order. Each leads to the one before
// it in its bucket, so a chain simply ends where the expired ones begin.
type Memory struct {
	pages        [][]Request // from the one that has the oldest request
	expired, all uint64
	buckets      []uint64 // the number of the newest in each
}

// A Request is one that is remembered.
type Request struct {
	Key  Key
	back uint32 // how many requests earlier its bucket's previous one came; 0 for none
	Job  work.JobID
	At   int64 // Unix nanoseconds
}

// A Key is a digest. Among ten million, a new request's matches one by chance once in 10²² times.
type Key [12]byte

func keyOf(user, id string) Key {
	digest := sha256.Sum256([]byte(user + "\x00" + id))
	return Key(digest[:])
}

// Len returns how many requests are remembered.
func (m *Memory) Len() int { return int(m.all - m.expired) }

// Remember takes in a submission, which may have no ID.
func (m *Memory) Remember(at time.Time, user, id string, job work.JobID) {
	m.Expire(at)
	if id != "" {
		m.Add(Request{Key: keyOf(user, id), Job: job, At: at.UnixNano()})
	}
}

// All returns the requests, oldest first.
func (m *Memory) All() []Request {
	return slices.Concat(m.pages...)[m.expired%pageSize:]
}

// Add remembers a request, which must be the newest.
func (m *Memory) Add(r Request) {
	if m.Len() >= maxChain*len(m.buckets) {
		m.buckets = make([]uint64, max(1, 2*len(m.buckets)))
		for number := m.expired + 1; number <= m.all; number++ {
			m.link(number)
		}
	}
	if m.all%pageSize == 0 {
		m.pages = append(m.pages, nil)
	}
	page := &m.pages[len(m.pages)-1]
	if len(*page) == cap(*page) {
		*page = append(make([]Request, 0, pageSize), *page...)
	}
	*page = append(*page, r)
	m.all++
	m.link(m.all)
}

// Recall returns the job that a request made, or 0.
func (m *Memory) Recall(user, id string) work.JobID {
	if id == "" || m.Len() == 0 {
		return 0
	}
	wanted := keyOf(user, id)
	for number := *m.bucket(wanted); number > m.expired; {
		r := m.request(number)
		if r.Key == wanted {
			return r.Job
		}
		if r.back == 0 {
			break
		}
		number -= uint64(r.back)
	}
	return 0
}

// Skip has some time not count towards the age of any request.
func (m *Memory) Skip(d time.Duration) {
	for number := m.expired + 1; number <= m.all; number++ {
		m.request(number).At += int64(d)
	}
}

// Expire forgets the requests that are too old at a time.
func (m *Memory) Expire(now time.Time) {
	for oldest := now.Add(-work.RequestMemory).UnixNano(); m.Len() > 0 && m.request(m.expired+1).At < oldest; {
		m.expired++
		if m.expired%pageSize == 0 {
			m.pages[0] = nil
			m.pages = m.pages[1:]
		}
	}
	if m.Len() == 0 && m.all > 0 {
		*m = Memory{}
	}
}

func (m *Memory) request(number uint64) *Request {
	return &m.pages[(number-1)/pageSize-m.expired/pageSize][(number-1)%pageSize]
}

func (m *Memory) bucket(k Key) *uint64 {
	return &m.buckets[binary.LittleEndian.Uint64(k[:])&uint64(len(m.buckets)-1)]
}

func (m *Memory) link(number uint64) {
	r := m.request(number)
	newest := m.bucket(r.Key)
	r.back = 0
	if *newest > m.expired {
		r.back = uint32(number - *newest)
	}
	*newest = number
}

package events

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// recentCommits is how far back a Verifier remembers what a commit claims to have read.
// Writers lag by a handful of commits; an older claim is left to the chains of later commits.
const recentCommits = 1 << 16

// A Verifier checks the hash chains of a log that it is shown from the start.
// The zero Verifier is ready to use.
type Verifier struct {
	head    Position
	writers map[string]link
	recent  map[Position]link
}

type link struct {
	Mark
	epoch uint64
	time  time.Time
}

// Verify checks that the entry follows from those before it.
func (v *Verifier) Verify(e Entry) error {
	if v.writers == nil {
		v.writers, v.recent = map[string]link{}, map[Position]link{}
	}
	if e.Position != v.head+1 {
		return fmt.Errorf("commit %d follows commit %d", e.Position, v.head)
	}
	writer := e.Commit.GetWriter()
	if err := errors.Join(v.writers[writer].precedes(e), v.checkRead(e)); err != nil {
		return fmt.Errorf("commit %d, by %s: %w", e.Position, writer, err)
	}
	v.head = e.Position
	v.writers[writer] = link{Mark: e.Mark, epoch: e.Commit.GetEpoch(), time: e.Time()}
	v.recent[e.Position] = v.writers[writer]
	delete(v.recent, e.Position-recentCommits)
	return nil
}

func (previous link) precedes(e Entry) error {
	switch epoch := e.Commit.GetEpoch(); {
	case !bytes.Equal(e.Commit.GetPreviousHash(), previous.Hash):
		return fmt.Errorf("it does not chain to its writer's previous commit, %d", previous.Position)
	case epoch < previous.epoch:
		return fmt.Errorf("its epoch %d comes after epoch %d", epoch, previous.epoch)
	case e.Time().Before(previous.time):
		return fmt.Errorf("it is dated before its writer's previous commit, %d", previous.Position)
	}
	return nil
}

func (v *Verifier) checkRead(e Entry) error {
	at := Position(e.Commit.GetReadPosition())
	read, remembered := v.recent[at]
	switch {
	case at >= e.Position:
		return fmt.Errorf("it claims to have read commit %d", at)
	case remembered && !bytes.Equal(e.Commit.GetReadHash(), read.Hash):
		return fmt.Errorf("commit %d is not what it read there", at)
	case remembered && e.Time().Before(read.time):
		return fmt.Errorf("it is dated before commit %d, which it had read", at)
	}
	return nil
}

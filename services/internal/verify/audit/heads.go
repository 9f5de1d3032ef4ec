package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// EncodeHead returns the protobuf form of a writer's head, or with no writer of the whole log's.
func EncodeHead(writer string, head events.Mark) *ebbv1.Head {
	return &ebbv1.Head{Writer: writer, Position: uint64(head.Position), Hash: hex.EncodeToString(head.Hash)}
}

// ParseHead reads POSITION:HASH.
func ParseHead(text string) (events.Mark, error) {
	number, digits, _ := strings.Cut(text, ":")
	position, badPosition := strconv.ParseUint(number, 10, 64)
	hash, badHash := hex.DecodeString(digits)
	if badPosition != nil || badHash != nil || position == 0 || len(hash) != sha256.Size {
		return events.Mark{}, errors.New(
			"expected a position, a colon and 64 hexadecimal digits, as ebb audit verify prints them")
	}
	return events.Mark{Position: events.Position(position), Hash: hash}, nil
}

// keptHeads are ticked off as the log passes them.
type keptHeads struct {
	heads   []events.Mark // by position
	matched int
	pinned  events.Position // the log is known to be unchanged up to here
}

func newKeptHeads(heads []events.Mark) *keptHeads {
	byPosition := func(a, b events.Mark) int { return cmp.Compare(a.Position, b.Position) }
	return &keptHeads{heads: slices.SortedFunc(slices.Values(heads), byPosition)}
}

// check takes the commit that the verifier has just passed. A head is that commit's hash, or the log's.
func (k *keptHeads) check(commit events.Mark, verifier *events.Verifier) error {
	for ; k.matched < len(k.heads) && k.heads[k.matched].Position == commit.Position; k.matched++ {
		switch kept := k.heads[k.matched].Hash; {
		case bytes.Equal(kept, verifier.Head().Hash):
			k.pinned = commit.Position
		case !bytes.Equal(kept, commit.Hash):
			return fmt.Errorf(
				"commit %d does not match the kept head %d:%x; if that head is of this log, the log was changed after commit %d and by this one",
				commit.Position, commit.Position, kept, k.pinned)
		}
	}
	return nil
}

func (k *keptHeads) checkEnd(last events.Position) error {
	if k.matched < len(k.heads) {
		return fmt.Errorf("the log ends at commit %d, before the kept head at commit %d",
			last, k.heads[k.matched].Position)
	}
	return nil
}

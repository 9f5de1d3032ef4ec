package salvage

import (
	"io"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// writer is the name under which a repair writes commits of its own.
const writer = "repair"

// A chain writes an export of commits that are copied, and of new ones that link to them.
type chain struct {
	out     *events.ExportWriter
	last    events.Mark
	latest  time.Time
	writers map[string]link
}

// A link is a writer's last commit.
type link struct {
	hash  []byte
	epoch uint64
}

func newChain(w io.Writer) *chain {
	return &chain{out: events.NewExportWriter(w), writers: map[string]link{}}
}

func (c *chain) copy(entry events.Entry, data []byte) error {
	c.last, c.latest = entry.Mark, unit.Later(c.latest, entry.Time())
	c.writers[entry.Commit.GetWriter()] = link{entry.Hash, entry.Commit.GetEpoch()}
	return c.out.Write(data)
}

// next returns the position of the next commit, and the time nearest to one that it may have.
func (c *chain) next(at time.Time) event.Commit {
	return event.Commit{Position: uint64(c.last.Position) + 1, Time: unit.Later(at, c.latest)}
}

// append adds a commit that has read all before it.
func (c *chain) append(name string, epoch uint64, next event.Commit) error {
	data, err := proto.Marshal(&ebbv1.Commit{
		Format:       events.Format,
		Writer:       name,
		Epoch:        max(1, epoch, c.writers[name].epoch),
		Time:         timestamppb.New(next.Time),
		PreviousHash: c.writers[name].hash,
		ReadPosition: uint64(c.last.Position),
		ReadHash:     c.last.Hash,
		Events:       codec.Each(next.Events, codec.EncodeEvent),
	})
	if err != nil {
		return err
	}
	entry, err := events.Decode(c.last.Position+1, data)
	if err != nil {
		return err
	}
	return c.copy(entry, data)
}

package follow

import (
	"runtime/debug"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestOnlyTheSameCommitAtTheSamePositionIsShared(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var all decodings
	decodeBy := func(writer string, at events.Position) Record {
		data, err := proto.Marshal(&ebbv1.Commit{Writer: writer})
		if err != nil {
			t.Fatal(err)
		}
		return all.decode(at, data)
	}
	if first, again := decodeBy("billing", 1), decodeBy("billing", 1); first.Entry.Commit != again.Entry.Commit {
		t.Error("one commit was decoded twice")
	}
	if got := decodeBy("placement", 1).Entry.Commit.GetWriter(); got != "placement" {
		t.Errorf("a commit of another log was taken for one by %s", got)
	}
	later := 1 + events.Position(len(all.slots))
	if got := decodeBy("placement", later).Entry.Position; got != later {
		t.Errorf("commit %d was taken for commit %d", later, got)
	}
}

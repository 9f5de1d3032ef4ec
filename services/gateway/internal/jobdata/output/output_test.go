package output_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func TestOutputThatWasSentTwiceIsReadOnce(t *testing.T) {
	conn, _ := natstest.Start(t)
	store, err := output.Open(t.Context(), conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		job    uint64
		worker uint32
		offset int64
		data   string
	}{{1, 0, 0, "ab"}, {1, 0, 0, "ab"}, {11, 0, 0, "?"}, {1, 1, 0, "X"}, {1, 0, 0, "abcd"}, {1, 0, 4, "e"}} {
		chunk := &ebbv1.OutputChunk{
			Attempt: &ebbv1.AttemptId{Job: c.job, Number: 1}, Worker: c.worker, Offset: c.offset, Data: []byte(c.data),
		}
		if err := store.Save(t.Context(), chunk); err != nil {
			t.Fatal(err)
		}
	}
	last := func(bytes int64) *output.Reader {
		reader := store.NewReader(1, 1, new(uint32))
		if err := reader.SkipToLast(t.Context(), bytes); err != nil {
			t.Fatal(err)
		}
		return reader
	}
	for want, reader := range map[string]*output.Reader{
		"abXcde": store.NewReader(1, 0, nil),
		"abcde":  store.NewReader(1, 1, new(uint32)),
		"e":      last(1),
		"de":     last(2),
		"bcde":   last(4),
		"":       store.NewReader(1, 2, nil),
	} {
		var got []byte
		chunk, err := reader.Next(t.Context())
		for ; chunk != nil; chunk, err = reader.Next(t.Context()) {
			got = append(got, chunk.GetData()...)
		}
		if string(got) != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestALongOutputKeepsItsHeadAndItsTail(t *testing.T) {
	conn, _ := natstest.Start(t)
	store, err := output.Open(t.Context(), conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	const size, total = 256 << 10, work.OutputHead + 3*work.OutputTail
	for offset := int64(0); offset < total; offset += size {
		chunk := &ebbv1.OutputChunk{
			Attempt: &ebbv1.AttemptId{Job: 1, Number: 1}, Offset: offset, Data: make([]byte, size),
		}
		if err := store.Save(t.Context(), chunk); err != nil {
			t.Fatal(err)
		}
	}
	for _, worker := range []*uint32{nil, new(uint32)} {
		got := spans(t, store.NewReader(1, 0, worker))
		if len(got) != 2 || got[0] != [2]int64{0, work.OutputHead} || got[1][1] != total ||
			total-got[1][0] < work.OutputTail || total-got[1][0] > work.OutputTail+1<<20 {
			t.Errorf("these parts are kept: %v", got)
		}
	}
	last := store.NewReader(1, 1, new(uint32))
	if err := last.SkipToLast(t.Context(), 100); err != nil {
		t.Fatal(err)
	}
	if got := spans(t, last); len(got) != 1 || got[0] != [2]int64{total - 100, total} {
		t.Errorf("the last 100 bytes are %v", got)
	}
}

func TestOutputThatTheFirstReleaseStoredIsRead(t *testing.T) {
	conn, _ := natstest.Start(t)
	store, err := output.Open(t.Context(), conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	// It kept the tail under the same subject as the head.
	data, _ := proto.Marshal(&ebbv1.OutputChunk{Offset: work.OutputHead + 10, Data: []byte("tail")})
	if _, err := conn.RequestWithContext(t.Context(), "ebb.output.1.1.0", data); err != nil {
		t.Fatal(err)
	}
	reader := store.NewReader(1, 1, new(uint32))
	if err := reader.SkipToLast(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	if chunk, err := reader.Next(t.Context()); string(chunk.GetData()) != "il" {
		t.Errorf("it read %v, %v", chunk, err)
	}
}

// spans returns the start and the end of each unbroken part of what a reader has.
func spans(t *testing.T, reader *output.Reader) (all [][2]int64) {
	for {
		chunk, err := reader.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		} else if chunk == nil {
			return all
		}
		if len(all) == 0 || all[len(all)-1][1] != chunk.GetOffset() {
			all = append(all, [2]int64{chunk.GetOffset()})
		}
		all[len(all)-1][1] = chunk.GetOffset() + int64(len(chunk.GetData()))
	}
}

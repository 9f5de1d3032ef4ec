package console

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// outputTail is how much of a worker's output a page shows.
const outputTail = 64 << 10

// printed is the end of one worker's output.
type printed struct {
	Attempt, Worker   int
	Attempts, Workers int
	Text              string
	Cut               bool // there is more before it
	Problem           *problem
}

func (p *printed) LastWorker() int { return p.Workers - 1 }

func (v *visit) output(job *ebbv1.Job) (_ *printed, err error) {
	attempts := job.GetAttempts()
	p := &printed{Attempts: int(attempts[len(attempts)-1].GetNumber())}
	if p.Attempt, err = v.numberIn("attempt", 1, p.Attempts, p.Attempts); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(attempts, func(a *ebbv1.Attempt) bool { return int(a.GetNumber()) == p.Attempt })
	if i < 0 {
		return nil, status.Errorf(codes.PermissionDenied, "attempt %d ran under another team's budget", p.Attempt)
	}
	p.Workers = len(attempts[i].GetWorkers())
	if p.Worker, err = v.numberIn("worker", 0, p.LastWorker(), 0); err != nil {
		return nil, err
	}
	stream, err := v.API.ReadOutput(v.ctx, &ebbv1.ReadOutputRequest{
		Id: job.GetId(), Attempt: uint32(p.Attempt), Worker: new(uint32(p.Worker)), TailBytes: outputTail,
	})
	var data []byte
	for err == nil && len(data) < outputTail { // a worker may print as fast as this reads
		var chunk *ebbv1.OutputChunk
		chunk, err = stream.Recv()
		p.Cut = p.Cut || (len(data) == 0 && chunk.GetOffset() > 0)
		data = append(data, chunk.GetData()...)
	}
	if !errors.Is(err, io.EOF) {
		p.Problem = problemOf(err)
	}
	p.Text = plain(string(data))
	return p, nil
}

// escapes are a terminal's control sequences, such as colours and titles.
var escapes = lazy.Regexp(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)

// plain leaves of output what a terminal would show in the end, roughly: of a progress bar, its last state.
func plain(output string) string {
	var text strings.Builder
	for line := range strings.Lines(escapes().ReplaceAllLiteralString(output, "")) {
		shown := strings.TrimRight(line, "\r\n")
		text.WriteString(backspaced(shown[strings.LastIndexByte(shown, '\r')+1:]) + "\n")
	}
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			return r
		}
		return unicode.ReplacementChar
	}, text.String())
}

// backspaced removes each backspace, and the character that it went back over.
func backspaced(line string) string {
	var kept []rune
	for _, r := range line {
		if r == '\b' {
			kept = kept[:max(0, len(kept)-1)]
		} else {
			kept = append(kept, r)
		}
	}
	return string(kept)
}

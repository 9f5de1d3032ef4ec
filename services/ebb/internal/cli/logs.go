package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func logsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "logs ID", Short: "Print a job's output",
		Example: "  ebb logs -f 17\n  ebb logs -f --tail 20 --prefix 17\n  ebb logs --attempt 2 --worker 0 17",
		Args:    oneJob,
	}
	request := &ebbv1.ReadOutputRequest{}
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "keep printing new output until the job ends")
	command.Flags().Var(value(&request.Attempt, "N", "", whole[uint32](1, math.MaxInt32)), "attempt",
		"only this attempt, counted from 1")
	command.Flags().Var(value(&request.Worker, "N", "", given(whole[uint32](0, math.MaxInt32))), "worker",
		"only this worker, counted from 0")
	var tail *int
	var prefix bool
	command.Flags().VarP(value(&tail, "N", "", given(whole(0, math.MaxInt32))), "tail", "n",
		"begin with the last N lines of each worker")
	command.Flags().BoolVar(&prefix, "prefix", false,
		"begin each line with [ATTEMPT.WORKER], and keep workers' lines from mixing")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		request.Id = args[0]
		printer := outputPrinter{
			remote: r, current: outputSource{attempt: max(1, request.GetAttempt()), worker: request.GetWorker()},
			ends: map[outputSource]int64{},
		}
		if prefix {
			printer.lines = prefixer{}
			defer printer.lines.flush(os.Stdout)
		}
		if tail != nil {
			if err := printer.printTails(ctx, request, *tail); err != nil || !request.GetFollow() {
				return err
			}
		}
		return client.Persist(ctx, func() error {
			stream, err := r.ReadOutput(ctx, request)
			return receive(stream, err, printer.print)
		})
	})
}

type outputSource struct{ attempt, worker uint32 }

func outputSourceOf(chunk *ebbv1.OutputChunk) outputSource {
	return outputSource{chunk.GetAttempt().GetNumber(), chunk.GetWorker()}
}

func (s outputSource) compare(other outputSource) int {
	return cmp.Or(cmp.Compare(s.attempt, other.attempt), cmp.Compare(s.worker, other.worker))
}

// An outputPrinter passes output through untouched, and says on standard error whose it is.
type outputPrinter struct {
	remote  *remote
	current outputSource
	ends    map[outputSource]int64 // so that reading again after an outage prints nothing twice
	lines   prefixer               // nil unless lines get prefixes
}

func (p *outputPrinter) print(chunk *ebbv1.OutputChunk) error {
	from := outputSourceOf(chunk)
	missing := chunk.GetOffset() - p.ends[from]
	if missing < 0 {
		return nil
	}
	p.ends[from] = chunk.GetOffset() + int64(len(chunk.GetData()))
	return p.remote.printLine(chunk, func(w io.Writer) error {
		if from != p.current && p.lines == nil {
			p.current = from
			fmt.Fprintf(os.Stderr, "==> attempt %d, worker %d <==\n", from.attempt, from.worker)
		}
		data := chunk.GetData()
		if missing > 0 && chunk.GetOffset()-missing >= work.OutputHead {
			data = append(fmt.Appendf(nil, "\n[ebb: %d bytes are left out here]\n", missing), data...)
		} else if missing > 0 {
			fmt.Fprintf(os.Stderr, "[%d bytes have expired]\n", missing)
		}
		if p.lines != nil {
			return p.lines.write(w, from, data)
		}
		_, err := w.Write(data)
		return err
	})
}

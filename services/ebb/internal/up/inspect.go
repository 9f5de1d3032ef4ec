package up

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/storage/filestore"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// What a data directory holds, besides the tokens and the agent's files.
const (
	natsDir   = "nats"
	ledgerDir = "clickhouse"
	// markFile is outside natsDir, so that it outlasts the loss of that.
	markFile = "log.mark"
)

// A store is the embedded server's files, as they are before the server opens them.
type store struct {
	dir  string
	mark integrity.Mark
	// problems are what is wrong with data that cannot be made again, and caches the streams that can.
	problems []error
	caches   []filestore.Stream
}

// inspectStore reads every file of the embedded server, and changes none.
func inspectStore(dataDir string) (*store, error) {
	mark, err := integrity.ReadFile(filepath.Join(dataDir, markFile))
	if err != nil {
		return nil, err
	}
	s := &store{dir: filepath.Join(dataDir, natsDir), mark: mark}
	streams, err := filestore.List(s.dir)
	if err != nil {
		return nil, err
	}
	if err := s.inspectLog(len(streams) > 0); err != nil {
		return nil, err
	}
	for _, name := range backup.Streams {
		if err := s.inspectStream(filestore.Open(s.dir, name)); err != nil {
			return nil, err
		}
	}
	for _, stream := range streams {
		if stream.Name == events.Stream || slices.Contains(backup.Streams, stream.Name) {
			continue
		}
		survey, err := stream.Survey()
		if err != nil {
			return nil, err
		}
		if !survey.Described || survey.Damaged != "" || survey.Last < survey.Indexed {
			s.caches = append(s.caches, stream)
		}
	}
	return s, nil
}

func (s *store) inspectLog(hasStreams bool) error {
	log := filestore.Open(s.dir, events.Stream)
	survey, err := log.Survey()
	if err != nil {
		return err
	}
	if events.Position(survey.Indexed) > s.mark.Position {
		s.mark.Mark, s.mark.Witness = events.Mark{Position: events.Position(survey.Indexed)}, "the index of NATS"
	}
	last, reached := events.Position(survey.Last), s.mark.Position
	damage := &events.DamageError{First: last + 1, Last: reached}
	switch {
	case survey.FirstGap > 0:
		damage.First, damage.Evidence = events.Position(survey.FirstGap),
			fmt.Sprintf("later ones are intact, up to commit %d, in %s", last, log.Dir)
		if last >= reached {
			damage.Last = events.Position(survey.LastGap)
		}
	case last < reached:
		damage.Evidence = fmt.Sprintf("%s shows that it reached commit %d, but %s ends before that",
			s.mark.Witness, reached, log.Dir)
	case !survey.Exists && hasStreams:
		damage.Last, damage.Evidence = 1, log.Dir+" is gone, with any later commits, but Ebb's other streams are there"
	default:
		s.checkFiles(log, survey)
		return nil
	}
	s.problems = append(s.problems, damage)
	return nil
}

// contents says what each of the streams beside the log holds.
var contents = map[string]string{
	events.Stream:    "the log",
	backup.Variables: "jobs' scripts and variables",
	backup.Secrets:   "destinations' secrets",
	backup.Output:    "jobs' output",
}

func (s *store) inspectStream(stream filestore.Stream) error {
	survey, err := stream.Survey()
	if err != nil {
		return err
	}
	if reached := max(s.mark.Streams[stream.Name], survey.Indexed); survey.Last < reached {
		s.note(stream, fmt.Sprintf("%s lacks the messages %d to %d", stream.Dir, survey.Last+1, reached))
	} else {
		s.checkFiles(stream, survey)
	}
	return nil
}

func (s *store) checkFiles(stream filestore.Stream, survey filestore.Survey) {
	switch {
	case survey.Damaged != "":
		s.note(stream, survey.Damaged+" has bytes that match no checksum")
	case survey.Exists && !survey.Described && survey.Last > 0:
		s.note(stream, fmt.Sprintf("meta.inf or meta.sum in %s is missing or has been changed", stream.Dir))
	case survey.Exists && !survey.Described: // a crash came while it was being made
		s.caches = append(s.caches, stream)
	}
}

func (s *store) note(stream filestore.Stream, problem string) {
	s.problems = append(s.problems,
		fmt.Errorf("%w, namely %s: %s", serve.ErrDamagedStore, contents[stream.Name], problem))
}

// prepareStore lets the embedded server at its files only if it would lose nothing by opening them.
func prepareStore(dataDir string, logger *slog.Logger) error {
	s, err := inspectStore(dataDir)
	if err != nil {
		return err
	}
	if len(s.problems) > 0 {
		return s.problems[0]
	}
	for _, stream := range s.caches {
		logger.Warn("a stream that holds nothing of lasting value is damaged, and is made anew", "stream", stream.Name)
		if err := os.RemoveAll(stream.Dir); err != nil {
			return err
		}
	}
	return nil
}

// streamsBehind returns a function that gives the last sequence of each stream that a commit relies on,
// so that the mark covers those too.
func streamsBehind(js jetstream.JetStream) func(context.Context, events.Entry) map[string]uint64 {
	return func(ctx context.Context, entry events.Entry) map[string]uint64 {
		last := map[string]uint64{}
		for _, e := range entry.Commit.GetEvents() {
			switch {
			case e.GetJobSubmitted().GetSpec().GetEnvironment().GetKey() != "":
				last[backup.Variables] = 0
			case e.GetAttemptEnded() != nil:
				last[backup.Output] = 0
			case e.GetDestinationSet() != nil, e.GetDeliveriesSwitched() != nil:
				last[backup.Secrets] = 0
			}
		}
		for name := range last {
			if stream, err := js.Stream(ctx, name); err == nil { // otherwise the mark keeps what it had
				last[name] = stream.CachedInfo().State.LastSeq
			}
		}
		return last
	}
}

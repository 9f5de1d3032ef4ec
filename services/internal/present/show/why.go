package show

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const shownVictims = 10

// Why writes why a job waits.
func Why(w io.Writer, e *ebbv1.Explanation, now time.Time) error {
	if e.GetState() != ebbv1.State_STATE_QUEUED {
		_, err := fmt.Fprintf(w, "The job is not waiting: %s\n", Status(&ebbv1.Job{
			Id: e.GetJobId(), State: e.GetState(), Reason: e.GetReason(),
		}))
		return err
	}
	return facts(w, append(Facts{{"Job", e.GetJobId()}, {"Waits", e.GetReason()}}, Wait(e, now)...))
}

// Wait says when a waiting job may start, and what is in its way.
func Wait(e *ebbv1.Explanation, now time.Time) Facts {
	rows := slices.Concat(starts(e, now), place(e.GetPlace()), list("In its way", blockers(e, now)))
	for _, pool := range e.GetPools() {
		rows = append(rows, list("Pool "+work.Pool(pool.GetPool()).String(), poolLines(pool))...)
	}
	return rows
}

// prospect is what a dry run adds to a contract.
func prospect(e *ebbv1.Explanation, now time.Time) [][]string {
	if e == nil {
		return nil
	}
	rows := starts(e, now)
	if e.GetObstacle() == ebbv1.Obstacle_OBSTACLE_NONE {
		rows = append(rows, list("Would evict", victims(e))...)
	} else {
		rows = append(append(rows, []string{"Would wait", e.GetReason()}), place(e.GetPlace())...)
	}
	return append(rows, []string{"Price", price(e.GetQuote())})
}

// starts gives the likely start, and a later one if that is uncertain.
func starts(e *ebbv1.Explanation, now time.Time) Facts {
	s := e.GetStart()
	rows := Facts{{"Start", startOf(e, now)}}
	if late := s.GetLateStartTime(); late != nil && late.AsTime().Sub(s.GetStartTime().AsTime()) >= time.Minute {
		rows = append(rows, []string{"", "9 times in 10 by " + toTheMinute(late, now)})
	}
	return rows
}

func startOf(e *ebbv1.Explanation, now time.Time) string {
	switch e.GetObstacle() {
	case ebbv1.Obstacle_OBSTACLE_HELD, ebbv1.Obstacle_OBSTACLE_DEPENDENCY, ebbv1.Obstacle_OBSTACLE_ARRAY_LIMIT:
		return "unknown: the job has not joined the queue yet"
	}
	return start(e.GetStart(), now)
}

// toTheMinute writes an estimate, whose seconds would claim too much.
func toTheMinute(at *timestamppb.Timestamp, now time.Time) string {
	return when(codec.EncodeTime(now.Add(max(time.Minute, at.AsTime().Sub(now).Round(time.Minute)))), now)
}

func blockers(e *ebbv1.Explanation, now time.Time) (lines []string) {
	for _, b := range e.GetBlockers() {
		line := jobSummary(b.GetJob())
		switch {
		case b.GetLeaveTime() != nil:
			line += ", until " + when(b.GetLeaveTime(), now) + " at the latest"
		case b.GetJob().GetBudget() != "":
			line += ", until it ends"
		}
		lines = append(lines, line)
	}
	if more := e.GetOmittedBlockers(); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// list gives several lines one name.
func list(name string, lines []string) (rows [][]string) {
	for _, line := range lines {
		rows, name = append(rows, []string{name, line}), ""
	}
	return rows
}

var bases = map[ebbv1.StartBasis]string{
	ebbv1.StartBasis_START_BASIS_NOTICE:      "by %s, when the notice period of the jobs that are stopping ends",
	ebbv1.StartBasis_START_BASIS_BACKOFF:     "not before %s, when it tries again",
	ebbv1.StartBasis_START_BASIS_RESERVATION: "by %s, as protections and time limits end, unless its planned start has to move",
	ebbv1.StartBasis_START_BASIS_RUN_TIMES:   "about %s, based on the expected run times of the jobs in its way",
	ebbv1.StartBasis_START_BASIS_LIMIT: "about %s, based on the expected run times of the jobs " +
		"that use the limit",
	ebbv1.StartBasis_START_BASIS_QUOTA: "about %s, when jobs are expected to end and the spot quota to rise",
	ebbv1.StartBasis_START_BASIS_SHARE: "about %s, based on the user's earlier jobs and the user's " +
		"share of the pool",
	ebbv1.StartBasis_START_BASIS_BEGIN_TIME: "not before %s, when it joins the queue",
	ebbv1.StartBasis_START_BASIS_RENEWAL: "%s, when the spending limit renews, if there is room; " +
		"sooner if running jobs cost less than was set aside for them",
}

func start(s *ebbv1.StartEstimate, now time.Time) string {
	switch format := bases[s.GetBasis()]; {
	case s == nil:
		return "unknown: the jobs that are expected to end will not free enough room"
	case format == "":
		return "now, on idle GPUs"
	case strings.HasPrefix(format, "about"):
		return fmt.Sprintf(format, toTheMinute(s.GetStartTime(), now))
	default:
		return fmt.Sprintf(format, when(s.GetStartTime(), now))
	}
}

func place(p *ebbv1.QueuePlace) [][]string {
	if p == nil {
		return nil
	}
	text := fmt.Sprintf("%d of %d in pool %s", p.GetPosition(), p.GetLength(), work.Pool(p.GetPool()))
	if p.GetPosition() > 1 && p.GpusAhead != nil {
		text += fmt.Sprintf(", behind jobs that ask for %s", gpuCount(p.GetGpusAhead()))
	}
	ahead := codec.Each(p.GetAhead(), jobSummary)
	if more := int(p.GetPosition()) - 1 - len(ahead); more > 0 {
		ahead = append(ahead, fmt.Sprintf("and %d more", more))
	}
	return append([][]string{{"Place", text}}, list("Ahead", ahead)...)
}

func gpuCount(gpus float64) string {
	if gpus == 1 {
		return "1 GPU"
	}
	return number(gpus) + " GPUs"
}

func jobSummary(j *ebbv1.JobSummary) string {
	if j.GetBudget() == "" {
		return fmt.Sprintf("job %s of another team", j.GetJobId())
	}
	return fmt.Sprintf("job %s of %s: %s, %s", j.GetJobId(), j.GetBudget(), Word(j.GetClass()), gpuCount(j.GetGpus()))
}

func poolLines(pool *ebbv1.PoolExplanation) (lines []string) {
	if pool.QuotaGpus != nil {
		lines = append(lines,
			fmt.Sprintf("spot jobs hold %s of a quota of %s",
				gpuCount(pool.GetSpotGpus()), number(pool.GetQuotaGpus())))
	}
	for _, count := range pool.GetNodes() {
		line := fmt.Sprintf("%s %s", plural(int(count.GetNodes()), "node"), why.Verdict(count.GetVerdict()))
		if count.GetVerdict() == ebbv1.Verdict_VERDICT_ROOM {
			line += " for " + plural(int(pool.GetFittingWorkers()), "worker")
		}
		lines = append(lines, line)
	}
	return lines
}

func victims(e *ebbv1.Explanation) (lines []string) {
	all := e.GetVictims()
	for _, v := range all[:min(len(all), shownVictims)] {
		line := jobSummary(v.GetJob())
		if v.GetJob().GetBudget() != "" {
			line += fmt.Sprintf(", losing %s of work",
				unit.FormatDuration(v.GetLostWork().AsDuration().Round(time.Second)))
		}
		if v.GetGuaranteeBroken() {
			line += ", inside its guarantee"
		}
		lines = append(lines, line)
	}
	if more := len(all) + int(e.GetOmittedVictims()) - len(lines); more > 0 {
		return append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(lines) == 0 {
		return []string{"nobody"}
	}
	return lines
}

func price(q *ebbv1.Quote) string {
	if q.GetHourlyMicros() == 0 {
		return "no charge"
	}
	parts := []string{amount(q.GetHourlyMicros(), q.GetCurrency(), false) + " an hour"}
	if q.TotalMicros != nil {
		parts = append(parts, amount(q.GetTotalMicros(), q.GetCurrency(), false)+" for its estimated run "+
			"time or time limit")
	}
	text := strings.Join(parts, ", and ")
	if q.GetSamplePrice() {
		text += " (sample price)"
	}
	return text
}

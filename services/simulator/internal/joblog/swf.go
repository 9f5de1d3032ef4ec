package joblog

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// The places of the fields that are read, in version 2.2 of the Standard Workload Format.
const (
	swfNumber, swfSubmit, swfWait, swfRun, swfProcessors = 0, 1, 2, 3, 4
	swfAskedProcessors, swfAskedTime                     = 7, 8
	swfStatus, swfUser, swfGroup                         = 10, 11, 12
	swfFields                                            = 18
)

// A swfRecord has -1 for what is unknown.
type swfRecord [swfFields]float64

func parseSWFRecord(line string) (r swfRecord, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != swfFields {
		return r, false
	}
	for i, field := range fields {
		x, err := strconv.ParseFloat(field, 64)
		r[i] = x
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return r, false
		}
	}
	return r, true
}

func swfComment(line string) (string, bool) { return strings.CutPrefix(strings.TrimSpace(line), ";") }

func isSWF(text table.Text) bool {
	const patience = 50
	others := 0
	for l := range text.Lines() {
		if _, ok := parseSWFRecord(l.Text); ok {
			return true
		}
		if _, ok := swfComment(l.Text); !ok {
			others++
			if others > patience {
				break
			}
		}
	}
	return false
}

func (b *builder) readSWF() error {
	b.Notef("The format has no GPUs, so each processor counts as one GPU. Each group counts as a team.")
	var origin time.Duration
	for l := range b.text.Lines() {
		comment, isComment := swfComment(l.Text)
		if !isComment {
			if err := b.readSWFJob(l); err != nil {
				return err
			}
		} else if name, value, _ := strings.Cut(comment, ":"); strings.EqualFold(strings.TrimSpace(name),
			"UnixStartTime") {
			start, known := table.ParseTime(strings.TrimSpace(value), time.UTC)
			b.dated = known
			if known {
				origin = sinceEpoch(start.First)
			}
		}
	}
	for i := range b.jobs {
		b.jobs[i].Submit += origin
	}
	return nil
}

func (b *builder) readSWFJob(l table.Line) error {
	r, ok := parseSWFRecord(l.Text)
	if !ok {
		return b.text.Errorf(l.Number,
			"it is %.40q, expected %d numbers with spaces between them and points in decimals, or a comment that begins with a semicolon", l.Text, swfFields)
	}
	processors := r[swfProcessors]
	if processors <= 0 {
		processors = r[swfAskedProcessors]
	}
	longest := unit.MaxDuration.Seconds()
	seconds := func(field int) time.Duration {
		return time.Duration(math.Round(min(max(0, r[field]), longest)*1e3)) * time.Millisecond
	}
	named := func(prefix string, field int) string {
		if r[field] < 0 {
			return ""
		}
		return prefix + strconv.FormatFloat(r[field], 'f', -1, 64)
	}
	switch {
	case r[swfNumber] < 0 || r[swfSubmit] < 0 || max(r[swfSubmit], r[swfWait], r[swfRun]) > longest:
		return b.text.Errorf(l.Number, "expected a job number, and times in seconds from 0 to ten years")
	case processors > maxJobGPUs || processors != math.Trunc(processors):
		return b.text.Errorf(l.Number, "it has %g processors, expected a whole number up to %d", processors, maxJobGPUs)
	case r[swfStatus] >= 2 && r[swfStatus] <= 4:
		b.skip(l.Number, "partial executions, which their jobs' own lines cover")
	case r[swfRun] < 0:
		b.skip(l.Number, neverStarted)
	case processors <= 0:
		b.skip(l.Number, "jobs without processors")
	default:
		b.keep(trace.Job{
			Name: named("", swfNumber), Budget: named("group-", swfGroup), User: named("user-", swfUser),
			GPUs:   unit.GPUs(processors) * unit.GPU,
			Submit: seconds(swfSubmit), Waited: seconds(swfWait), Duration: seconds(swfRun),
			Estimate: seconds(swfAskedTime),
		})
	}
	return nil
}

// Package joblog reads the job records of another scheduler. It accounts for every row, including the rows that it
// skips.
package joblog

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Format is a kind of file, as people call it.
type Format string

// The formats.
const (
	Native Format = "Ebb's and Alibaba's spot layout"
	Sacct  Format = "Slurm's sacct output"
	SWF    Format = "Standard Workload Format"
	Philly Format = "Philly's layout"
	Openb  Format = "Alibaba's openb layout"
)

// The formats that have a header, and the columns of each.
var (
	formats = []Format{Native, Sacct, Philly, Openb}
	layouts = []table.Layout{trace.JobColumns, sacctColumns, phillyColumns, openbColumns}
)

// Options are what a file may not say for itself.
type Options struct {
	// SacctFormat is the --format that sacct was given, for output without a header.
	SacctFormat string
	// Zone is that of times which state none. Nil is UTC.
	Zone *time.Location
}

// A Log is the jobs of a file.
type Log struct {
	Tally
	Jobs []trace.Job // at least one, in the order of a trace
	// Start is the date of time 0, or zero if the file has no dates.
	Start time.Time
	// WholeFrom is when the file begins to hold all the jobs that ran, and not only the long ones.
	WholeFrom time.Duration
}

// Read reads a file in any of the formats, or standard input for "-".
func Read(path string, o Options) (*Log, error) {
	text, err := table.Load(path)
	if err != nil {
		return nil, err
	}
	return Parse(text, o)
}

// Parse tells the format by the content.
func Parse(text table.Text, o Options) (*Log, error) {
	if o.Zone == nil {
		o.Zone = time.UTC
	}
	b := &builder{Options: o, text: text, Tally: Tally{File: text.Name}}
	header := text.FindHeader(layouts...)
	var err error
	switch {
	case strings.TrimSpace(text.Body) == "":
		return nil, fmt.Errorf("%s is empty", text.Name)
	case header.Found >= 2:
		b.Format = formats[header.Layout]
	case isAlignedSacct(text):
		return nil, fmt.Errorf("%s has columns of fixed width and no header to show where they are; "+
			"run sacct again with --parsable2, or without --noheader", text.Name)
	case o.SacctFormat != "":
		b.Format = Sacct
		if header, err = text.Assume(sacctFields(o.SacctFormat), sacctColumns); err != nil {
			return nil, fmt.Errorf("--sacct-format: %w", err)
		}
	case isSWF(text):
		b.Format = SWF
		return b.finish(b.readSWF())
	default:
		b.Format = Sacct
		inferred, err := b.inferSacctHeader()
		if err != nil && header.Plausible() {
			return nil, unknownColumns(text, header)
		} else if err != nil {
			return nil, err
		}
		header = inferred
	}
	t, err := header.Table()
	switch {
	case err != nil && b.Format == Sacct:
		return nil, fmt.Errorf("%w\n%s", err, sacctAdvice)
	case err != nil:
		return nil, err
	case b.Format == Sacct:
		return b.finish(b.readSacct(t))
	case b.Format == Philly:
		return b.finish(b.readPhilly(t))
	case b.Format == Openb:
		return b.finish(b.readOpenb(t))
	}
	return b.readNative(t)
}

func unknownColumns(text table.Text, header table.Header) error {
	var expected strings.Builder
	for i, format := range formats {
		fmt.Fprintf(&expected, "\n  %s: %s", format, strings.Join(layouts[i], ", "))
	}
	return text.Errorf(header.Line(), "the header has the columns %s; expected the columns of one of these formats:%s",
		header.Columns(), &expected)
}

// readNative takes the file at its word, and points out what is likely to be a slip.
func (b *builder) readNative(t *table.Table) (*Log, error) {
	jobs, err := trace.JobsOf(t)
	b.Kept = len(jobs)
	if err != nil {
		return nil, err
	}
	if unread := t.Unread(); len(unread) > 0 {
		b.Notef("These columns are ignored: %.200s.", strings.Join(unread, ", "))
	}
	spellings := map[string]string{}
	for _, j := range jobs {
		folded := strings.ToLower(j.Budget)
		if other := spellings[folded]; other != "" && other != j.Budget {
			b.Notef("Names that differ in letter case, such as %s and %s, are different teams.", other, j.Budget)
			break
		}
		spellings[folded] = j.Budget
	}
	return &Log{Tally: b.Tally, Jobs: jobs}, nil
}

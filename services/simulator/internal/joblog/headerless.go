package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/input/slurm"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

// A sample is the first rows of sacct's output, by column.
type sample [][]string

// inferSacctHeader names the columns that their values prove. Nothing tells an account from a
// user, a partition or a cluster, so those stay unnamed.
func (b *builder) inferSacctHeader() (table.Header, error) {
	s := sampleOf(b.text)
	if s == nil {
		return table.Header{}, fmt.Errorf("%s is in no format that Ebb reads: it has no header of sacct, Philly or "+
			"Alibaba, and no line of Standard Workload Format's 18 numbers.\n%s", b.File, sacctAdvice)
	}
	names := make([]string, len(s))
	nameTimes := func(names []string) string { return s.nameTimes(names, b.Zone) }
	for _, name := range []func([]string) string{s.nameID, s.nameTRES, nameTimes} {
		if doubt := name(names); doubt != "" {
			return table.Header{}, fmt.Errorf("%s looks like sacct's output without a header, but %s; "+
				"give --sacct-format the --format that sacct was given", b.File, doubt)
		}
	}
	var told []string
	for i, name := range names {
		if name != "" {
			told = append(told, fmt.Sprintf("%d is %s", i+1, name))
		}
	}
	b.Notef("The file has no header. Judging by the values, column %s. Use --sacct-format to name the other columns, "+
		"such as Account.",
		strings.Join(told, ", "))
	return b.text.Assume(names, sacctColumns)
}

// isAlignedSacct recognizes what sacct --noheader prints without --parsable2. Such a file cannot be read,
// because only the dashes under a header show which of its cells are empty.
func isAlignedSacct(text table.Text) bool {
	for l := range text.Lines() {
		words := strings.Fields(l.Text)
		isTime := func(word string) bool {
			_, ok := table.ParseTime(word, time.UTC)
			return ok && strings.Contains(word, ":")
		}
		endsCell := func(word string) bool { return strings.HasSuffix(word, ",") }
		return len(words) >= 3 && !strings.ContainsAny(l.Text, "|\t;") && slices.ContainsFunc(words, isTime) &&
			!slices.ContainsFunc(words, endsCell)
	}
	return false
}

func sampleOf(text table.Text) (s sample) {
	for _, cells := range text.Sample() {
		if s == nil {
			s = make(sample, len(cells))
		}
		for i, cell := range cells {
			s[i] = append(s[i], strings.TrimSpace(cell))
		}
	}
	return s
}

// columns returns those in which every cell is allowed, and some cell is telling.
func (s sample) columns(allowed, telling func(string) bool) (found []int) {
	for i, cells := range s {
		if slices.ContainsFunc(cells, telling) &&
			!slices.ContainsFunc(cells, func(cell string) bool { return !allowed(cell) }) {
			found = append(found, i)
		}
	}
	return found
}

// nameID goes by the marks of steps and arrays. Without any, the id is only a name.
func (s sample) nameID(names []string) (doubt string) {
	found := s.columns(jobID().MatchString, func(cell string) bool {
		return strings.Contains(cell, "_") || strings.HasSuffix(cell, ".batch") || strings.HasSuffix(cell, ".extern")
	})
	if len(found) == 0 {
		found = s[:1].columns(jobID().MatchString, jobID().MatchString)
		if len(found) == 0 {
			return "no column looks like JobID"
		}
	}
	names[found[0]] = "JobID"
	return ""
}

func (s sample) nameTRES(names []string) (doubt string) {
	found := s.columns(
		func(cell string) bool { _, ok := slurm.ParseTRES(cell); return ok },
		func(cell string) bool { t, _ := slurm.ParseTRES(cell); return t.Nodes > 0 })
	if len(found) != 1 {
		return fmt.Sprintf("%d columns could be AllocTRES", len(found))
	}
	names[found[0]] = "AllocTRES"
	return ""
}

// A timeColumn has the zero time where a cell has none.
type timeColumn struct {
	index int
	times []table.ClockTime
}

// lead counts the rows in which one column is later than another, or has yet to happen.
func (c timeColumn) lead(other timeColumn) (later, pending int) {
	for i, t := range c.times {
		switch o := other.times[i]; {
		case o.IsZero():
		case t.IsZero():
			pending++
		case t.First.After(o.Last):
			later++
		}
	}
	return later, pending
}

func (s sample) timeColumns(zone *time.Location) (columns []timeColumn) {
	isTime := func(cell string) bool { _, ok := table.ParseTime(cell, time.UTC); return ok }
	// A number of seconds since 1970 could as well be a priority or a user's id.
	for _, i := range s.columns(func(cell string) bool { return noTime(cell) || isTime(cell) }, func(cell string) bool {
		return strings.Contains(cell, ":")
	}) {
		c := timeColumn{index: i}
		for _, cell := range s[i] {
			t, _ := table.ParseTime(cell, zone)
			c.times = append(c.times, t)
		}
		columns = append(columns, c)
	}
	return columns
}

// nameTimes goes by the order in which things happen. That the last two are Start and End, and
// not Eligible and Start, must be borne out by Elapsed or by a job that is running.
func (s sample) nameTimes(names []string, zone *time.Location) (doubt string) {
	const unclear = "it is not clear which columns are Submit, Start and End"
	columns := s.timeColumns(zone)
	if len(columns) < 3 || len(columns) > 4 {
		return unclear
	}
	slices.SortStableFunc(columns, func(a, b timeColumn) int {
		aLater, aPending := a.lead(b)
		bLater, bPending := b.lead(a)
		return cmp.Or(cmp.Compare(aLater, bLater), cmp.Compare(aPending, bPending))
	})
	for i, c := range columns[1:] {
		if later, _ := columns[i].lead(c); later > 0 {
			return unclear
		}
	}
	start, end := columns[len(columns)-2], columns[len(columns)-1]
	names[columns[1].index] = "Eligible" // unless it is the start
	names[columns[0].index], names[start.index], names[end.index] = "Submit", "Start", "End"
	if !s.nameElapsed(names, start, end) && !s.showsRunning(start, end) {
		return unclear
	}
	return ""
}

// nameElapsed looks for the column that is the time between two others. Where several are, as
// CPUTime is for jobs of one CPU, they bear the two out, and none is needed.
func (s sample) nameElapsed(names []string, start, end timeColumn) bool {
	var found []int
	for i, cells := range s {
		agree, differ := 0, 0
		for row, cell := range cells {
			from, to := start.times[row], end.times[row]
			if from.IsZero() || from == to || !to.Last.After(from.First) {
				continue
			}
			elapsed, _ := slurm.ParseElapsed(cell)
			if slices.ContainsFunc(writtenTimes{start: from, end: to}.readings(), func(t jobTimes) bool {
				ran := t.length()
				return ran > 0 && (elapsed == ran || cell == strconv.Itoa(int(ran.Seconds())))
			}) {
				agree++
			} else {
				differ++
			}
		}
		if names[i] == "" && agree > 0 && differ == 0 {
			found = append(found, i)
		}
	}
	if len(found) == 1 {
		names[found[0]] = "ElapsedRaw"
		if strings.Contains(strings.Join(s[found[0]], ""), ":") {
			names[found[0]] = "Elapsed"
		}
	}
	return len(found) > 0
}

func (s sample) showsRunning(start, end timeColumn) bool {
	for _, cells := range s {
		for row, cell := range cells {
			if strings.EqualFold(cell, "RUNNING") && !start.times[row].IsZero() && end.times[row].IsZero() {
				return true
			}
		}
	}
	return false
}

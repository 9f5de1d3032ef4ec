package work

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limits on an array.
const (
	MaxArrayJobs    = 10_000
	maxIndexesBytes = 4096
)

// An Array asks for a job for each of some indexes. The zero Array asks for one plain job.
type Array struct {
	Indexes Indexes
	Limit   int // on how many run at once; 0 for none
}

// Indexes are numbers, ranges and ranges with a step, separated by commas: "1,3,10-20:2".
type Indexes string

// ParseArray reads indexes, and the limit that may follow them: "0-499%20".
func ParseArray(text string) (Array, error) {
	indexes, limit, limited := strings.Cut(text, "%")
	a := Array{Indexes: Indexes(indexes)}
	if limited {
		var ok bool
		a.Limit, ok = parseIndex(limit)
		if !ok || a.Limit == 0 {
			return Array{}, errors.New("expected 1 or more after the %")
		}
	}
	_, err := a.Indexes.List()
	return a, err
}

// List returns the indexes in rising order, each once.
func (x Indexes) List() (list []int, err error) {
	if len(x) > maxIndexesBytes {
		return nil, fmt.Errorf("expected at most %d bytes; use ranges", maxIndexesBytes)
	}
	for part := range strings.SplitSeq(string(x), ",") {
		first, last, step, ok := parseRange(part)
		if !ok {
			return nil, errors.New("expected indexes such as 0-499, 1,3,7 or 0-99:2, and perhaps a limit such as %20")
		}
		if len(list)+(last-first)/step >= MaxArrayJobs {
			return nil, fmt.Errorf("expected at most %d indexes", MaxArrayJobs)
		}
		for index := first; index <= last; index += step {
			list = append(list, index)
		}
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}

func parseRange(text string) (first, last, step int, ok bool) {
	bounds, by, stepped := strings.Cut(text, ":")
	from, to, ranged := strings.Cut(bounds, "-")
	if !ranged {
		to = from
	}
	if !stepped {
		by = "1"
	}
	first, firstOK := parseIndex(from)
	last, lastOK := parseIndex(to)
	step, _ = parseIndex(by)
	return first, last, step, firstOK && lastOK && first <= last && step > 0
}

func parseIndex(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

// An ArrayPlace says which of an array's jobs one is. It is zero for any other job.
// An array's jobs have consecutive ids, by rising index, and the first gives the array its own.
type ArrayPlace struct {
	ID                    JobID
	Index, Size           int
	FirstIndex, LastIndex int
}

// Name returns how users write the id of the job in that place.
func (p ArrayPlace) Name(job JobID) string {
	if p.ID == 0 {
		return job.String()
	}
	return JobName{ID: p.ID, Index: p.Index, Indexed: true}.String()
}

// A JobName is an id as users write it: 17 for a job or a whole array, and 17_3 for one job of an array.
type JobName struct {
	ID      JobID
	Index   int
	Indexed bool
}

// ParseJobName reports whether the text is one.
func ParseJobName(text string) (JobName, bool) {
	number, suffix, indexed := strings.Cut(text, "_")
	id, err := strconv.ParseUint(number, 10, 62)
	index, ok := parseIndex(suffix)
	return JobName{JobID(id), index, indexed}, err == nil && id > 0 && ok == indexed
}

func (n JobName) String() string {
	if n.Indexed {
		return fmt.Sprintf("%d_%d", n.ID, n.Index)
	}
	return n.ID.String()
}

// A Target is one job, or the whole array that begins with it.
type Target struct {
	Job   JobID
	Whole bool
}

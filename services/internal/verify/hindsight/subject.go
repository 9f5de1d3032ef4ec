package hindsight

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Subject is what a story is about: a job, one of its attempts, or one of an attempt's charges.
type Subject struct {
	Job     work.JobID
	Attempt int // 0 for a job
	Charge  int // 0 for a job or an attempt
	// Index, if not nil, picks one job of the array that begins with Job.
	Index *int
}

// ParseSubject reads 17, 17.2 or 17.2.1, where 17 may also be 17_3.
func ParseSubject(text string) (Subject, error) {
	var numbers [3]int
	var index *int
	for i, part := range strings.SplitN(text, ".", len(numbers)) {
		if name, ok := work.ParseJobName(part); i == 0 && ok && name.Indexed {
			part, index = name.ID.String(), &name.Index
		}
		n, err := strconv.ParseUint(part, 10, 62)
		if err != nil || n == 0 {
			return Subject{}, refusal.Invalid.Errorf(
				"id is %.40q, expected that of a job (17), an attempt (17.2) or a charge (17.2.1)", text)
		}
		numbers[i] = int(n)
	}
	return Subject{work.JobID(numbers[0]), numbers[1], numbers[2], index}, nil
}

func (s Subject) String() string {
	job := s.job()
	switch {
	case s.Attempt == 0:
		return job.String()
	case s.Charge == 0:
		return fmt.Sprintf("%s.%d", job, s.Attempt)
	}
	return fmt.Sprintf("%s.%d.%d", job, s.Attempt, s.Charge)
}

func (s Subject) job() work.JobName {
	if s.Index == nil {
		return work.JobName{ID: s.Job}
	}
	return work.JobName{ID: s.Job, Index: *s.Index, Indexed: true}
}

// covers reports whether an attempt is part of the subject's story.
func (s Subject) covers(id work.AttemptID) bool {
	return id.Job == s.Job && (s.Attempt == 0 || id.Number == s.Attempt)
}

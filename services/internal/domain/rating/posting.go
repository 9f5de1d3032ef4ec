package rating

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Part is the share of a charge that falls in one month.
type Part struct {
	Month    Month
	Start    time.Time
	Duration time.Duration // whole seconds
	Amount   money.Micros
	Forgone  money.Micros
}

// Split divides a run's charge at the ends of months and at its interruptions, leaving out its first
// seconds if those have been charged already. It returns at least one part.
//
// A second belongs to the month in which it begins. A part costs what the run has cost by its end,
// less what it had cost by its start, so the parts add up to the whole, however they were rounded.
func (c Charge) Split(run work.Run, charged time.Duration, zone *time.Location) []Part {
	var parts []Part
	for from := charged; from < c.Duration || parts == nil; {
		part := Part{Start: run.Interruptions.After(began(run), from)}
		part.Month = MonthOf(part.Start, zone)
		end := unit.Earlier(part.Month.End(zone), run.Interruptions.Next(part.Start))
		part.Duration = min(c.Duration-from, secondsBegun(end.Sub(part.Start)))
		cost := c.PerGPUHour.For(run.GPUs, from+part.Duration) - c.PerGPUHour.For(run.GPUs, from)
		if c.Waiver == 0 {
			part.Amount = cost
		} else {
			part.Forgone = cost
		}
		parts, from = append(parts, part), from+part.Duration
	}
	return parts
}

// A PostingID names a posting, which users know as a charge. An attempt's count from 1.
type PostingID struct {
	Attempt work.AttemptID
	Number  int
}

func (id PostingID) String() string { return fmt.Sprintf("%s.%d", id.Attempt, id.Number) }

// ParsePostingID reads JOB.ATTEMPT.NUMBER, and reports whether the text has that form.
func ParsePostingID(text string) (PostingID, bool) {
	var id PostingID
	var attempt, number uint32
	_, err := fmt.Sscanf(text, "%d.%d.%d", &id.Attempt.Job, &attempt, &number)
	id.Attempt.Number, id.Number = int(attempt), int(number)
	if err != nil || id.String() != text {
		return PostingID{}, false
	}
	return id, true
}

// A Posting is a part of a charge as it is booked: with all that invoices and reports need.
type Posting struct {
	ID PostingID
	work.Terms
	Tariff
	Part
	Waiver      Waiver
	Outcome     work.Outcome // on the attempt's last posting alone
	SelfEvicted bool
	Reverses    int // the number of the posting that it takes back, or 0
}

// Reversal returns a posting that takes this one back, still to be numbered.
func (p Posting) Reversal() Posting {
	p.Reverses, p.Duration, p.Amount = p.ID.Number, -p.Duration, -p.Amount
	return p
}

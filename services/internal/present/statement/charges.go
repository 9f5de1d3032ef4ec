package statement

import (
	"fmt"
	"strconv"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

type charge = *ebbv1.Charge

func gpus(c charge) string { return strconv.FormatFloat(c.GetGpus(), 'f', -1, 64) }

func outcome(c charge) string { return work.Outcome(c.GetOutcome()).String() }

// Charges lists some for people.
func Charges(charges []*ebbv1.Charge) Table {
	return tabulate(charges,
		text("charge", charge.GetId),
		text("month", charge.GetMonth),
		text("budget", charge.GetBudget),
		text("user", charge.GetUser),
		text("pool", func(c charge) string { return poolName(c.GetPool()) }),
		text("class", func(c charge) string { return offer(c.GetClass(), c.GetGuarantee()) }),
		numeric("GPUs", gpus),
		text("time", func(c charge) string {
			held := c.GetDuration().AsDuration()
			return when(held < 0, "-") + unit.FormatDuration(held.Abs())
		}),
		numeric("amount", func(c charge) string { return exactly(c.GetAmountMicros()) + " " + c.GetCurrency() }),
		numeric("forgone", func(c charge) string {
			return when(c.GetWaiver() != 0, exactly(c.GetForgoneMicros())+" "+c.GetCurrency())
		}),
		text("note", func(c charge) string {
			return remarks(words(outcome(c)), circumstances(c.GetWaiver(), c.GetSelfEvicted()),
				when(c.GetReverses() != "", "takes back "+c.GetReverses()))
		}))
}

// ChargesCSV has a row for each charge.
func ChargesCSV(charges []*ebbv1.Charge) Table {
	return tabulate(charges,
		text("charge", charge.GetId),
		text("month", charge.GetMonth),
		text("budget", charge.GetBudget),
		text("user", charge.GetUser),
		text("pool", charge.GetPool),
		text("class", func(c charge) string { return className(c.GetClass()) }),
		text("guarantee", func(c charge) string { return guarantee(c.GetGuarantee()) }),
		numeric("gpus", gpus),
		text("start_time", func(c charge) string { return instant(c.GetStartTime().AsTime()) }),
		numeric("seconds", func(c charge) string { return fmt.Sprint(c.GetDuration().GetSeconds()) }),
		numeric("per_gpu_hour", func(c charge) string { return exactly(c.GetPerGpuHourMicros()) }),
		numeric("amount", func(c charge) string { return exactly(c.GetAmountMicros()) }),
		numeric("forgone", func(c charge) string { return exactly(c.GetForgoneMicros()) }),
		text("currency", charge.GetCurrency),
		text("waiver", func(c charge) string { return waiverName(c.GetWaiver()) }),
		text("outcome", outcome),
		text("self_evicted", func(c charge) string { return fmt.Sprint(c.GetSelfEvicted()) }),
		text("reverses", charge.GetReverses))
}

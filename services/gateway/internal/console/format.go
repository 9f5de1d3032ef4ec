package console

import (
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func formats() template.FuncMap {
	return template.FuncMap{
		"text": show.Text, "word": show.Word, "title": show.Title, "gpus": show.GPUs, "remark": show.Remark,
		"outcome": show.Outcome, "ran": show.Ran, "charge": show.Charge, "nodeState": show.NodeState,
		"nodeTrouble": show.NodeTrouble, "reservationState": show.ReservationState, "reservedNodes": show.ReservedNodes,
		"utilization": show.Utilization, "gpuMemory": show.GPUMemory,
		"number": number, "count": count, "counted": counted, "percent": percent, "money": amount,
		"clock": clock, "age": age, "duration": duration, "pool": poolName, "segment": url.PathEscape,
		"sentence": sentence, "int": func(n uint32) int { return int(n) },
		"lastPlace": lastPlace, "span": span, "month": month,
	}
}

// number keeps decimals only where they matter.
func number(x float64) string {
	if math.Abs(x) >= 100 {
		return humanize.Commaf(math.Round(x))
	}
	if math.Abs(x) >= 1 {
		return humanize.Commaf(math.Round(10*x) / 10)
	}
	return humanize.Commaf(math.Round(100*x) / 100)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func counted(n int, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return count(n) + " " + several
}

// percent never rounds up to all.
func percent(fraction float64) string {
	tenths := math.Round(1000 * fraction)
	if fraction < 1 {
		tenths = min(tenths, 999)
	}
	return humanize.Commaf(tenths/10) + "%"
}

// amount is rounded to the currency's smallest unit.
func amount(micros int64, currency string) string {
	text := money.Micros(micros).Rounded(currency)
	whole, _, _ := strings.Cut(text, ".")
	for at := len(whole) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text + " " + currency
}

func clock(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.DateTime)
}

// age is coarse, so that a list does not flicker.
func age(t *timestamppb.Timestamp, now time.Time) string {
	switch d := now.Sub(t.AsTime()); {
	case d < time.Minute:
		return "<1m"
	case d < unit.Day:
		return unit.FormatDuration(d.Truncate(time.Minute))
	default:
		return unit.FormatDuration(d.Truncate(time.Hour))
	}
}

func duration(d *durationpb.Duration) string { return unit.FormatDuration(d.AsDuration()) }

// span writes a period to follow "the last".
func span(d time.Duration) string {
	switch {
	case d == unit.Day:
		return "24 hours"
	case d%unit.Day == 0:
		return fmt.Sprint(int(d/unit.Day), " days")
	}
	return unit.FormatDuration(d)
}

// month turns 2026-01 into January 2026.
func month(text string) string {
	if t, err := time.Parse("2006-01", text); err == nil {
		return t.Format("January 2006")
	}
	return text
}

func poolName(name string) string { return work.Pool(name).String() }

// sentence makes one of a clause of Ebb's own.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	if first := clause[0]; first >= 'a' && first <= 'z' && !strings.HasPrefix(clause, "hp") {
		clause = fmt.Sprintf("%c%s", first-'a'+'A', clause[1:])
	}
	return strings.TrimSuffix(clause, ".") + "."
}

// matches reports whether a text has what was searched for, in any letter case.
func matches(text, search string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}

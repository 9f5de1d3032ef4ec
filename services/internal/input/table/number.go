package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Float reads a number, and reports whether the cell is one. Where commas separate the cells, the
// decimal mark is a point. Elsewhere it may be a comma, so 1.800 and 1,800 are read only if
// another cell of the column shows that the mark is a decimal one.
func (r *Row) Float(column string) (float64, bool) {
	text := r.Text(column)
	if at := strings.IndexAny(text, ".,"); at >= 0 && r.header.dialect.separator != ',' {
		if mark := text[at : at+1]; mayBeThousands(text, mark) && !r.isDecimalMark(columnMark{r.index(column), mark}) {
			r.Fail(fmt.Errorf(
				"%s is %q, in which %q may mark decimals or thousands; save the file with commas between cells, points in decimals, and no mark for thousands", column, text, mark))
		}
		text = strings.Replace(text, ",", ".", 1)
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func mayBeThousands(text, mark string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), mark)
	return allDigits(whole) && allDigits(fraction) && whole[0] != '0' && len(whole) <= 3 && len(fraction) == 3
}

type columnMark struct {
	column int
	mark   string
}

func (t *Table) isDecimalMark(c columnMark) bool {
	if t.marks[c] {
		return true
	}
	for rec, err := range t.records() {
		if err != nil || len(rec.cells) != len(t.Names) {
			continue
		}
		text := strings.TrimSpace(rec.cells[c.column])
		if whole, fraction, _ := strings.Cut(text, c.mark); allDigits(whole) && allDigits(fraction) &&
			!mayBeThousands(text, c.mark) {
			t.marks[c] = true
			break
		}
	}
	return t.marks[c]
}

// Number reads one from 0 to some limit.
func (r *Row) Number(column string, most float64, expected string) float64 {
	x, ok := r.Float(column)
	ok = ok && x >= 0 && x <= most
	if !ok {
		r.Expect(false, column, expected)
		return 0
	}
	return x
}

// Whole reads a whole number within limits.
func (r *Row) Whole(column string, least, most int) int {
	x, ok := r.Float(column)
	ok = ok && x == math.Trunc(x) && x >= float64(least) && x <= float64(most)
	if !ok {
		r.Expect(false, column, fmt.Sprintf("a whole number from %d to %d", least, most))
		return 0
	}
	return int(x)
}

// Seconds reads a length of time, to the microsecond.
func (r *Row) Seconds(column string) time.Duration {
	whole, fraction := math.Modf(r.Number(column, unit.MaxDuration.Seconds(),
		"seconds such as 160 or 2.5, up to ten years"))
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e6))*time.Microsecond
}

// Count reads a number of GPUs or CPUs.
func Count[T any](r *Row, column string, convert func(float64) (T, bool)) T {
	const expected = "a number such as 8 or 0.5"
	n, ok := convert(r.Number(column, math.MaxFloat64, expected))
	r.Expect(ok, column, expected)
	return n
}

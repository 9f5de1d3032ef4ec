package trace

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

const byteOrderMark = "\uFEFF"

// A row is one record of a table. It keeps the first problem that reading its cells meets.
type row struct {
	header  []string       // as written
	columns map[string]int // by name in lower case
	cells   []string
	problem error
}

// readTable calls visit for each record of a CSV file whose header has the required columns.
func readTable(path string, required []string, visit func(*row)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := bufio.NewReader(file)
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = text.Discard(len(byteOrderMark)) // it was just peeked at
	}
	reader := csv.NewReader(text)
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true

	r, width, records := &row{}, 0, 0
	for {
		if r.cells, err = reader.Read(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		switch joined := strings.Join(r.cells, ""); {
		case strings.TrimSpace(joined) == "":
		case !utf8.ValidString(joined) || strings.ContainsRune(joined, 0):
			r.problem = errors.New("the text is not UTF-8; save the file as UTF-8")
		case r.columns == nil:
			r.readHeader(required)
			width = len(r.cells)
		case len(r.cells) != width:
			r.problem = fmt.Errorf("it has %d cells, expected %d as in the header", len(r.cells), width)
		default:
			visit(r)
			records++
		}
		if r.problem != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("%s line %d: %w", path, line, r.problem)
		}
	}
	if records == 0 {
		return fmt.Errorf("%s has no rows, expected some under a header with %s", path, strings.Join(required, ", "))
	}
	return nil
}

func (r *row) readHeader(required []string) {
	r.columns = map[string]int{}
	for i, cell := range r.cells {
		r.header = append(r.header, strings.TrimSpace(cell))
		name := strings.ToLower(r.header[i])
		if _, repeated := r.columns[name]; repeated && name != "" {
			r.problem = fmt.Errorf("the header has the column %s twice", name)
		}
		r.columns[name] = i
	}
	if missing := slices.DeleteFunc(slices.Clone(required), r.hasColumn); len(missing) > 0 {
		r.problem = fmt.Errorf("the header lacks %s; expected these columns, separated by commas: %s",
			strings.Join(missing, ", "), strings.Join(required, ", "))
	}
	if r.problem != nil {
		r.problem = cmp.Or(wrongDialect(r.cells), r.problem)
	}
}

// wrongDialect names the likely reason why a header could not be read. Other separators are not
// guessed at, since with them 1.800 may mean 1800.
func wrongDialect(header []string) error {
	switch line := strings.Join(header, ","); {
	case strings.Contains(line, "\r"):
		return errors.New("its lines end in a carriage return alone; save the file with Unix or Windows line ends")
	case len(header) == 1 && strings.ContainsAny(line, ";\t"):
		return errors.New("its cells are separated by semicolons or tabs; save the file with commas between cells, and points in decimals")
	default:
		return nil
	}
}

func (r *row) hasColumn(name string) bool {
	_, ok := r.columns[name]
	return ok
}

// text returns a cell, which is empty if the file has no such column.
func (r *row) text(column string) string {
	if !r.hasColumn(column) {
		return ""
	}
	return strings.TrimSpace(r.cells[r.columns[column]])
}

// expect records a problem with a cell unless it is as expected.
func (r *row) expect(ok bool, column, expected string) {
	if !ok && r.problem == nil {
		r.problem = fmt.Errorf("%s is %.40q, expected %s", column, r.text(column), expected)
	}
}

func (r *row) name(column string) string {
	r.expect(r.text(column) != "", column, "a name")
	return strings.Clone(r.text(column))
}

func (r *row) number(column string, most float64, expected string) float64 {
	x, err := strconv.ParseFloat(r.text(column), 64)
	if ok := err == nil && x >= 0 && x <= most; !ok {
		r.expect(false, column, expected)
		return 0
	}
	return x
}

func (r *row) whole(column string, least, most int) int {
	x, err := strconv.ParseFloat(r.text(column), 64)
	if ok := err == nil && x == math.Trunc(x) && x >= float64(least) && x <= float64(most); !ok {
		r.expect(false, column, fmt.Sprintf("a whole number from %d to %d", least, most))
		return 0
	}
	return int(x)
}

func (r *row) truth(column string, ifEmpty bool) bool {
	switch strings.ToLower(r.text(column)) {
	case "true", "yes", "1", "1.0": // a data frame with an empty cell writes 1 as 1.0
		return true
	case "false", "no", "0", "0.0":
		return false
	}
	r.expect(r.text(column) == "", column, "true or false, yes or no, or 1 or 0")
	return ifEmpty
}

func (r *row) seconds(column string) time.Duration {
	whole, fraction := math.Modf(r.number(column, unit.MaxDuration.Seconds(), "seconds such as 160 or 2.5, up to ten years"))
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e6))*time.Microsecond
}

func count[T any](r *row, column string, convert func(float64) (T, bool)) T {
	const expected = "a number such as 8 or 0.5"
	n, ok := convert(r.number(column, math.MaxFloat64, expected))
	r.expect(ok, column, expected)
	return n
}

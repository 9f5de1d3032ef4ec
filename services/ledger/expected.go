package ledger

import (
	"bytes"
	"fmt"
	"reflect"
	"strconv"
	"time"
)

// A place is that of a row's event in the log.
type place struct {
	position uint64
	index    uint32
}

// expectedRows are the rows of one table that some commits imply, to be ticked off as they are found.
type expectedRows struct {
	rows   []expectedRow
	byText map[string]*expectedRow
	text   []byte
}

type expectedRow struct {
	row
	found bool
}

func expect(rows []row) *expectedRows {
	m := &expectedRows{rows: make([]expectedRow, len(rows)), byText: make(map[string]*expectedRow, len(rows))}
	for i, r := range rows {
		m.rows[i].row, m.text = r, r.appendText(m.text[:0])
		m.byText[string(m.text)] = &m.rows[i]
	}
	return m
}

// match reports whether a stored row is implied, and notes that it was found.
func (m *expectedRows) match(stored row) bool {
	m.text = stored.appendText(m.text[:0])
	implied, ok := m.byText[string(m.text)]
	if ok {
		implied.found = true
	}
	return ok
}

// closest returns the row of the same event that differs in the fewest columns, if there is any.
func (m *expectedRows) closest(stored row) (closest *expectedRow, fewest []int) {
	at := stored.place()
	for i := range m.rows {
		if m.rows[i].place() != at {
			continue
		}
		var differing []int
		for column, cell := range m.rows[i].row {
			if !bytes.Equal(appendCell(nil, cell), appendCell(nil, stored[column])) {
				differing = append(differing, column)
			}
		}
		if closest == nil || len(differing) < len(fewest) {
			closest, fewest = &m.rows[i], differing
		}
	}
	return closest, fewest
}

func (r row) place() place {
	number := func(column int) uint64 {
		if column < len(r) {
			if v := reflect.Indirect(reflect.ValueOf(r[column])); v.CanUint() {
				return v.Uint()
			}
		}
		return 0 // the table has been altered
	}
	return place{number(0), uint32(number(1))}
}

// detach returns the values that a scanned row points at.
func (r row) detach() row {
	values := make(row, len(r))
	for i, cell := range r {
		values[i] = reflect.ValueOf(cell).Elem().Interface()
	}
	return values
}

func (r row) appendText(text []byte) []byte {
	for _, cell := range r {
		text = append(appendCell(text, cell), ',')
	}
	return text
}

// appendCell writes a value so that it reads the same before it is inserted and after it is scanned,
// and unlike any other value of its column.
func appendCell(text []byte, cell any) []byte { return appendValue(text, reflect.ValueOf(cell)) }

func appendValue(text []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case !v.IsValid():
		return append(text, "NULL"...)
	case kind == reflect.Pointer:
		return appendValue(text, v.Elem())
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(text, v.Uint(), 10)
	case kind == reflect.String:
		return strconv.AppendQuoteToASCII(text, v.String())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return strconv.AppendQuoteToASCII(text, string(v.Bytes()))
	case kind == reflect.Slice:
		text = append(text, '[')
		for i := range v.Len() {
			if i > 0 {
				text = append(text, ' ')
			}
			text = appendValue(text, v.Index(i))
		}
		return append(text, ']')
	}
	t, ok := reflect.TypeAssert[time.Time](v)
	if !ok {
		return fmt.Append(text, v)
	}
	if t.IsZero() {
		t = time.Unix(0, 0) // as the driver stores it
	}
	return t.UTC().AppendFormat(text, time.RFC3339Nano)
}

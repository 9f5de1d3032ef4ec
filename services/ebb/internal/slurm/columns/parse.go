package columns

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

var (
	letterSpec = lazy.Regexp(`%%|%(\.?)(-?)(\d*)((?s).?)`)
	sizeSpec   = lazy.Regexp(`^(\.?)(\d*)((?s).*)$`)
)

// ParseLetters reads the value of --format, such as "%.18i %9P".
func (fields Fields[T]) ParseLetters(format string) (l Layout[T], _ error) {
	if format == "%all" {
		return fields.all(), nil
	}
	addText := func(text string) {
		if n := len(l.Columns); n > 0 {
			l.Columns[n-1].Suffix += text
		} else {
			l.Prefix += text
		}
	}
	for {
		spec := letterSpec().FindStringSubmatch(format)
		if spec == nil {
			addText(format)
			return l, nil
		}
		var before string
		before, format, _ = strings.Cut(format, spec[0])
		addText(before)
		if spec[0] == "%%" {
			addText("%")
			continue
		}
		field, known := fields.byLetter(spec[4])
		width, err := ParseWidth(spec[3])
		if !known {
			err = fmt.Errorf("the format has %q, which is not a field that Ebb can show", spec[0])
		}
		if err != nil {
			return l, err
		}
		l.Columns = append(l.Columns, Column[T]{Field: field, Width: width, Right: spec[1] != ""})
	}
}

// ParseNames reads the value of --Format, such as "jobid,name:.30".
func (fields Fields[T]) ParseNames(format string) (l Layout[T], _ error) {
	const defaultSize = "20"
	if strings.EqualFold(format, "all") {
		return fields.all(), nil
	}
	for item := range strings.FieldsFuncSeq(format, func(r rune) bool { return r == ',' }) {
		name, size, sized := strings.Cut(item, ":")
		if !sized {
			size = defaultSize
		}
		field, known := fields.ByName(name)
		spec := sizeSpec().FindStringSubmatch(size)
		width, err := ParseWidth(spec[2])
		if !known {
			err = fmt.Errorf("the format has %.40q, which is not a field that Ebb can show", name)
		}
		if err != nil {
			return l, err
		}
		l.Columns = append(l.Columns, Column[T]{Field: field, Width: width, Right: spec[1] != "", Suffix: spec[3]})
	}
	return l, nil
}

// ParseWidth reads a column's width, which is 0 if the text is empty.
func ParseWidth(text string) (int, error) {
	width, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil || width < 0 || width > MaxWidth {
		return 0, fmt.Errorf("the format has a width of %.20q, expected a number up to %d", text, MaxWidth)
	}
	return width, nil
}

// all has each field that has a letter, with bars between.
func (fields Fields[T]) all() (l Layout[T]) {
	for _, field := range fields {
		if field.Letter != 0 {
			l.Columns = append(l.Columns, Column[T]{Field: field, Suffix: "|"})
		}
	}
	l.Columns[len(l.Columns)-1].Suffix = ""
	return l
}

// ByName finds a field, in whatever case its name is written.
func (fields Fields[T]) ByName(name string) (Field[T], bool) {
	return fields.find(func(f Field[T]) bool { return name != "" && strings.EqualFold(f.Name, name) })
}

func (fields Fields[T]) byLetter(letter string) (Field[T], bool) {
	return fields.find(func(f Field[T]) bool { return f.Letter != 0 && string(rune(f.Letter)) == letter })
}

func (fields Fields[T]) find(wanted func(Field[T]) bool) (Field[T], bool) {
	if i := slices.IndexFunc(fields, wanted); i >= 0 {
		return fields[i], true
	}
	return Field[T]{}, false
}

// ParseSort reads the value of --sort, such as "P,t,-p", and returns the order that it describes.
func (fields Fields[T]) ParseSort(keys string) (func(a, b T) int, error) {
	type key struct {
		Field[T]
		sign int
	}
	var order []key
	for text := range strings.FieldsFuncSeq(keys, func(r rune) bool { return r == ',' }) {
		name, sign := strings.TrimLeft(text, "+-#"), 1
		if strings.HasPrefix(text, "-") {
			sign = -1
		}
		field, known := fields.byLetter(name)
		if !known {
			field, known = fields.ByName(name)
		}
		if !known {
			return nil, fmt.Errorf("cannot sort by %.40q, expected the letters of fields, such as P,t,-p", text)
		}
		order = append(order, key{field, sign})
	}
	return func(a, b T) int {
		for _, key := range order {
			if c := key.compare(a, b); c != 0 {
				return key.sign * c
			}
		}
		return 0
	}, nil
}

func (f Field[T]) compare(a, b T) int {
	if f.Rank != nil {
		return cmp.Compare(f.Rank(a), f.Rank(b))
	}
	return strings.Compare(f.Value(a), f.Value(b))
}

// Package hostlist reads and writes Slurm's short form of a list of nodes, such as gpu[01-04,07],login1.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// MaxNames is the most that a list may stand for.
const MaxNames = 100_000

var (
	errTooMany = fmt.Errorf("expected at most %d nodes", MaxNames)
	errFormat  = errors.New("expected names with commas between, such as gpu1,gpu2 or gpu[01-04,07]")

	item     = lazy.Regexp(`(?:[^\s,\[\]]|\[[^\[\]]*\])+`)
	span     = lazy.Regexp(`^(\d{1,9})(?:-(\d{1,9}))?$`)
	numbered = lazy.Regexp(`^(.*?)(\d{1,9})$`)
)

// Expand returns the names in a list, in its order.
func Expand(list string) (names []string, _ error) {
	if strings.ContainsAny(item().ReplaceAllString(list, ""), "[]") {
		return nil, errFormat
	}
	for _, pattern := range item().FindAllString(list, -1) {
		some, err := expand(pattern, MaxNames-len(names))
		if err != nil {
			return nil, err
		}
		names = append(names, some...)
	}
	return names, nil
}

func expand(pattern string, room int) ([]string, error) {
	const longestName = 255
	names := []string{""}
	for pattern != "" {
		text, rest, ranged := strings.Cut(pattern, "[")
		spans, rest, _ := strings.Cut(rest, "]")
		numbers, err := []string{""}, error(nil)
		if ranged {
			numbers, err = expandSpans(spans)
		}
		switch {
		case err != nil:
			return nil, err
		case len(names)*len(numbers) > room:
			return nil, errTooMany
		case len(names[0])+len(text) > longestName:
			return nil, fmt.Errorf("expected names of at most %d bytes", longestName)
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+text+number)
			}
		}
		names, pattern = longer, rest
	}
	return names, nil
}

func expandSpans(spans string) (numbers []string, _ error) {
	for text := range strings.SplitSeq(spans, ",") {
		bounds := span().FindStringSubmatch(text)
		if bounds == nil {
			return nil, errFormat
		}
		first, _ := strconv.Atoi(bounds[1])
		last, _ := strconv.Atoi(cmp.Or(bounds[2], bounds[1]))
		switch {
		case last < first:
			return nil, errFormat
		case len(numbers)+last-first >= MaxNames:
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(bounds[1]), n))
		}
	}
	return numbers, nil
}

// Compress returns the short form of some names. It keeps their order, which is that of a job's ranks.
func Compress(names []string) string {
	var items []string
	for len(names) > 0 {
		prefix, _ := split(names[0])
		var numbers []string
		for _, name := range names {
			before, number := split(name)
			if before != prefix || number == "" {
				break
			}
			numbers = append(numbers, number)
		}
		if len(numbers) < 2 {
			items, names = append(items, names[0]), names[1:]
		} else {
			items, names = append(items, prefix+"["+compressNumbers(numbers)+"]"), names[len(numbers):]
		}
	}
	return strings.Join(items, ",")
}

func split(name string) (prefix, number string) {
	if parts := numbered().FindStringSubmatch(name); parts != nil {
		return parts[1], parts[2]
	}
	return name, ""
}

func compressNumbers(numbers []string) string {
	var spans []string
	for len(numbers) > 0 {
		first, _ := strconv.Atoi(numbers[0])
		length := 1
		for length < len(numbers) && numbers[length] == fmt.Sprintf("%0*d", len(numbers[0]), first+length) {
			length++
		}
		text := numbers[0]
		if length > 1 {
			text += "-" + numbers[length-1]
		}
		spans, numbers = append(spans, text), numbers[length:]
	}
	return strings.Join(spans, ",")
}

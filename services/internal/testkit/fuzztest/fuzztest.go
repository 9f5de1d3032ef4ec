// Package fuzztest gives fuzz targets a short, repeatable run in ordinary tests, and has the checks that they share.
//
// Plain go test runs a target only on its seed corpus, and go test -fuzz cannot be given a random seed. So Seed adds
// a fixed set of mutations to the corpus. A failure such as FuzzDuration/seed#57 repeats on every run.
package fuzztest

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	mutations = 300
	// maxErrorLine is in bytes. It leaves room for a short excerpt of the input in which every character is escaped.
	maxErrorLine = 2500
)

var (
	number = regexp.MustCompile(`[0-9]+`)
	// edgeNumbers are at the limits of integer types, of floats, and of Ebb's own quantities.
	edgeNumbers = strings.Fields(`0 1 -1 007 0.5 0.0001 1024.5 1970 3651 9999 65536 2147483647 4294967296
		9223372036854775807 9223372036854775808 18446744073709551616 1e9 1e309 NaN Inf 0x10 1_0`)
	// fragments are separators, quotes, broken UTF-8, extreme binary lengths, and a word too long for an error.
	fragments = []string{
		" ", "\t", "\n", "\r\n", ",", ";", "|", ":", ".", "-", "=", "%", "_", "#", `"`, "'", `\`, "*", "&", "[", "{",
		"é", "\u2028", "\ufeff", "\xff", "\xc3", "\x1b", "\x00", "\x00\x00\x00\x00", "\xff\xff\xff\x7f",
		strings.Repeat("x", 2*maxErrorLine),
	}
)

// Seed adds the seeds and a few hundred mutations of them to the corpus of a target that takes one string.
// The order of the seeds does not matter, so they may come from a map.
func Seed(f *testing.F, seeds ...string) {
	seeds = slices.Sorted(slices.Values(seeds))
	for _, seed := range seeds {
		f.Add(seed)
	}
	// A real fuzzing run makes its own mutations. It would spend much of its time measuring the coverage of these.
	if flag.Lookup("test.fuzz").Value.String() != "" {
		return
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range mutations {
		text := seeds[i%len(seeds)]
		for range 1 + random.IntN(2) {
			text = mutate(random, text, pick(random, seeds))
		}
		f.Add(text)
	}
}

// mutate makes one small change to text, which may bring in a part of another seed.
func mutate(random *rand.Rand, text, other string) string {
	start, end := span(random, text)
	switch random.IntN(9) {
	case 0: // cut the text short
		return text[:start]
	case 1: // delete a part
		return text[:start] + text[end:]
	case 2: // repeat a part
		return text[:end] + text[start:]
	case 3: // insert a part of the other seed
		from, to := span(random, other)
		return text[:start] + other[from:to] + text[start:]
	case 4: // flip a bit
		if start < len(text) {
			return text[:start] + string([]byte{text[start] ^ 1<<random.IntN(8)}) + text[start+1:]
		}
	case 5: // overwrite, which keeps the offsets in a binary file
		fragment := pick(random, fragments)
		return text[:start] + fragment + text[min(len(text), start+len(fragment)):]
	case 6, 7: // replace a number
		if found := number.FindAllStringIndex(text, -1); found != nil {
			at := pick(random, found)
			return text[:at[0]] + pick(random, edgeNumbers) + text[at[1]:]
		}
	}
	return text[:start] + pick(random, fragments) + text[start:]
}

func span(random *rand.Rand, text string) (start, end int) {
	start = random.IntN(len(text) + 1)
	return start, min(len(text), start+1+random.IntN(16))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// Refused reports whether there is an error. It fails the test unless the error is fit to show to a user:
// valid UTF-8, not empty, and with lines of bounded length however long the input was.
func Refused(t *testing.T, err error) bool {
	t.Helper()
	if err == nil {
		return false
	}
	message := err.Error()
	if message == "" || !utf8.ValidString(message) {
		t.Errorf("the error is empty or is not UTF-8: %.300q", message)
	}
	for line := range strings.Lines(message) {
		if len(line) > maxErrorLine {
			t.Errorf("the error has a line of %d bytes, want at most %d: %.300q", len(line), maxErrorLine, line)
		}
	}
	return true
}

// LimitAllocation fails the test if the process allocates more than limit bytes before the test ends.
// The test must not run in parallel with others.
func LimitAllocation(t *testing.T, limit int) {
	before := allocated()
	t.Cleanup(func() {
		if used := allocated() - before; used > uint64(limit) {
			t.Errorf("%d bytes were allocated, want at most %d", used, limit)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

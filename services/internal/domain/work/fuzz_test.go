package work_test

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

// expand is a naive reader of an index list that is known to be valid.
func expand(list work.Indexes) []int {
	indexes := map[int]bool{}
	for part := range strings.SplitSeq(string(list), ",") {
		bounds, by, _ := strings.Cut(part, ":")
		from, to, _ := strings.Cut(bounds, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		step, _ := strconv.Atoi(by)
		for index := first; index <= max(first, last); index += max(1, step) {
			indexes[index] = true
		}
	}
	return slices.Sorted(maps.Keys(indexes))
}

func FuzzArray(f *testing.F) {
	fuzztest.Seed(f, "0-3", "7,1,3,1%2", "0-9:4,20", "0-499%20", "0-9999,10000", "0-2147483647:2147483647")
	f.Fuzz(func(t *testing.T, text string) {
		array, err := work.ParseArray(text)
		if fuzztest.Refused(t, err) {
			return
		}
		list, err := array.Indexes.List()
		if err != nil || len(list) == 0 || len(list) > work.MaxArrayJobs {
			t.Fatalf("%q has %d indexes, %v", text, len(list), err)
		}
		if list[0] < 0 || list[len(list)-1] > math.MaxInt32 || !slices.Equal(list, expand(array.Indexes)) {
			t.Errorf("%q has the indexes %v", text, list)
		}
		if array.Limit < 0 || array.Limit > math.MaxInt32 || (array.Limit > 0) != strings.Contains(text, "%") {
			t.Errorf("%q has the limit %d", text, array.Limit)
		}
	})
}

func FuzzJobName(f *testing.F) {
	fuzztest.Seed(f, "1", "17", "17_0", "17_3", "007_01", "4611686018427387903_2147483647")
	f.Fuzz(func(t *testing.T, text string) {
		name, ok := work.ParseJobName(text)
		if !ok {
			return
		}
		if name.ID < 1 || name.ID >= 1<<62 || name.Index < 0 || name.Index > math.MaxInt32 {
			t.Fatalf("%q reads as %#v, which is out of range", text, name)
		}
		if again, ok := work.ParseJobName(name.String()); again != name || !ok {
			t.Errorf("%q is written as %s, which reads as %#v", text, name, again)
		}
		if strings.ReplaceAll(name.String(), "0", "") != strings.ReplaceAll(text, "0", "") {
			t.Errorf("%q is written as %s, which differs by more than zeros", text, name)
		}
	})
}

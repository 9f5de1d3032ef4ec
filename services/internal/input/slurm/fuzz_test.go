package slurm_test

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

func FuzzTRES(f *testing.F) {
	fuzztest.Seed(f, "", "cpu=8,gres/gpu:a100=2,gres/gpu=2,node=1", "billing=4,CPU=1.5K,mem=64G,gres/gpumem=80G",
		"gres/gpu:t4=9999999,gres/gpu:a10=1", "gres/gpu=0, node = 2,")
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := slurm.ParseTRES(text)
		if !ok {
			return
		}
		if min(got.Nodes, got.CPUs, got.GPUs) < 0 || max(got.Nodes, got.CPUs, got.GPUs) > 10_000_000 {
			t.Fatalf("%q reads as %+v, which is out of range", text, got)
		}
		written := fmt.Sprintf("node=%d,cpu=%d,gres/gpu=%d", got.Nodes, got.CPUs, got.GPUs)
		if again, ok := slurm.ParseTRES(written); !ok || again.Nodes != got.Nodes || again.CPUs != got.CPUs ||
			again.GPUs != got.GPUs {
			t.Errorf("%q reads as %+v", written, again)
		}
		// The total counts the same GPUs as the typed entries, so it replaces their sum.
		if more, ok := slurm.ParseTRES(text + ",mem=1T,gres/gpu=3"); !ok || more.GPUs != 3 || more.CPUs != got.CPUs ||
			more.Nodes != got.Nodes || !slices.Equal(more.Models, got.Models) {
			t.Errorf("%q reads as %+v, but with a total of 3 GPUs as %+v", text, got, more)
		}
	})
}

func FuzzElapsed(f *testing.F) {
	fuzztest.Seed(f, "00:00", "10:30", "01:00:00", "1-00:00:01", "2-03:04", "3650-00:00:00", "UNLIMITED")
	f.Fuzz(func(t *testing.T, text string) {
		d, ok := slurm.ParseElapsed(text)
		if !ok {
			return
		}
		if d < 0 || d > unit.MaxDuration {
			t.Fatalf("%q reads as %v, which is out of range", text, d)
		}
		days, clock, found := strings.Cut(text, "-")
		if !found {
			days, clock = "0", text
		}
		want := new(big.Int)
		for part := range strings.SplitSeq(clock, ":") {
			want.Add(want.Mul(want, big.NewInt(60)), whole(t, part))
		}
		want.Add(want, new(big.Int).Mul(whole(t, days), big.NewInt(86400)))
		seconds := int64(d / time.Second)
		if want.Cmp(big.NewInt(seconds)) != 0 {
			t.Errorf("%q reads as %d seconds, want %d", text, seconds, want)
		}
		written := fmt.Sprintf("%d-%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
		if again, ok := slurm.ParseElapsed(written); again != d || !ok {
			t.Errorf("%s reads as %v, want %v", written, again, d)
		}
	})
}

func whole(t *testing.T, digits string) *big.Int {
	t.Helper()
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		t.Fatalf("%q is accepted, but is not a whole number", digits)
	}
	return n
}

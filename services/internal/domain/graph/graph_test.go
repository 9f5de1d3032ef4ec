package graph_test

import (
	"bytes"
	"math"
	"math/big"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/graph"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph/graphtest"
)

type node struct {
	name string
	next *node
	size [3]int32
}

type wrapper struct{ only node }

type sample struct {
	ring          *node
	inline        node
	intoRoot      *node
	row, overlap  []node
	intoRow       *int32
	wrapped       *wrapper
	unwrapped     *node
	weights, same map[*node]float64
	nested        map[string]map[uint16][]byte
	none, empty   []string
	tree          *btree.BTreeG[*node]
	at            []time.Time
	large         big.Int
	extremes      []uint64
	digest        [4]byte
	total         float64 `graph:"-"`
}

func (s *sample) Restored() { s.total = s.weights[s.ring] + s.weights[s.intoRoot] }

func byName(a, b *node) bool { return a.name < b.name }

func init() { graph.Register(byName) }

func newSample(t *testing.T) *sample {
	zone, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	row := []node{{name: "a"}, {name: "b", size: [3]int32{-1, math.MaxInt32}}, {name: "c\xff"}}
	s := &sample{
		ring: &node{name: "ring"}, row: row[:2], overlap: row[1:], intoRow: &row[1].size[2], wrapped: &wrapper{},
		nested: map[string]map[uint16][]byte{"": nil, "x": {65535: {1, 2}}}, none: nil, empty: []string{},
		tree: btree.NewBTreeG(byName),
		at:   []time.Time{{}, time.Unix(5, 6).UTC(), time.Unix(7, 8), time.Unix(9, 0).In(zone)}, extremes: []uint64{
			math.MaxUint64, 1 << 63,
		}, digest: [4]byte{9},
	}
	s.ring.next, s.intoRoot, s.unwrapped = &node{next: s.ring}, &s.inline, &s.wrapped.only
	s.weights = map[*node]float64{s.ring: 0.1, s.intoRoot: math.Inf(1), nil: 2}
	s.same = s.weights
	s.tree.Set(s.ring)
	s.tree.Set(&row[2])
	s.large.Lsh(big.NewInt(-3), 100)
	s.Restored()
	return s
}

func TestAValueComesBackWithWhatItShares(t *testing.T) {
	s := &sample{}
	if err := graphtest.Copy(s, newSample(t)); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if err := graphtest.Compare(newSample(t), s); err != nil {
		t.Error(err)
	}
	s.same[s.ring], *s.intoRow = 7, 8
	s.tree.Set(&node{name: "b"})
	first, _ := s.tree.Min()
	if s.ring.next.next != s.ring || s.intoRoot != &s.inline || s.unwrapped != &s.wrapped.only ||
		&s.row[1] != &s.overlap[0] ||
		s.weights[s.ring] != 7 || s.row[1].size[2] != 8 || first.name != "b" || s.at[3].Hour() != 9 {
		t.Errorf("got %+v", s)
	}
}

func TestCompareNoticesDifferences(t *testing.T) {
	for name, change := range map[string]func(*sample){
		"a value behind a cycle":     func(s *sample) { s.ring.next.size[1]++ },
		"a value under a pointer":    func(s *sample) { s.weights[s.ring]++ },
		"a value in a nested map":    func(s *sample) { s.nested["x"][65535][1]++ },
		"a pointer to an equal copy": func(s *sample) { s.unwrapped = &node{} },
		"a field that is not stored": func(s *sample) { s.total = 0 },
	} {
		changed := newSample(t)
		change(changed)
		if graphtest.Compare(newSample(t), changed) == nil {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}

func TestALongChainNeedsNoDeepStack(t *testing.T) {
	var head *node
	for range 50_000 {
		head = &node{next: head}
	}
	copied, length := &node{}, 0
	if err := graphtest.Copy(copied, head); err != nil {
		t.Fatal(err)
	}
	for n := copied; n != nil; n = n.next {
		length++
	}
	if length != 50_000 {
		t.Errorf("the chain has %d links", length)
	}
}

func TestWhatCannotBeCarriedIsRefusedByName(t *testing.T) {
	type hidden struct {
		cache node `graph:"-"`
		into  *node
	}
	intoHidden, flip := &hidden{}, true
	intoHidden.into = &intoHidden.cache
	for want, root := range map[string]any{
		".deep.failure has type error": &struct {
			deep map[int][]*struct{ failure error }
		}{},
		".done has type chan int": &struct{ done chan int }{},
		".hook is a function":     &struct{ hook func() }{},
		".less is a function":     btree.NewBTreeG(func(a, b *node) bool { return byName(a, b) != flip }),
		"time zone":               new(time.Unix(0, 0).In(time.FixedZone("", 60))),
		"is not stored as one":    intoHidden,
		"expected a pointer":      node{},
	} {
		if err := graph.Encode(&bytes.Buffer{}, root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: got %v, want %q", root, err, want)
		}
	}
}

func TestDamagedBytesDoNoHarm(t *testing.T) {
	var encoded bytes.Buffer
	if err := graph.Encode(&encoded, newSample(t)); err != nil {
		t.Fatal(err)
	}
	sound := encoded.Bytes()
	decode := func(data []byte) error { return graph.Decode(bytes.NewReader(data), int64(len(data)), &sample{}) }
	for i := range sound {
		if decode(sound[:i]) == nil {
			t.Fatalf("the first %d of %d bytes pass for the whole", i, len(sound))
		}
		for _, flipped := range []byte{1, 6, 0x80} {
			damaged := bytes.Clone(sound)
			damaged[i] ^= flipped
			_ = decode(damaged) // it may be another sound value, but must neither panic nor take much memory
		}
	}
	if decode(append(sound, 0)) == nil {
		t.Error("a byte too many goes unnoticed")
	}
}

package codec_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
)

// TestEveryFieldOfEveryEventSurvives fails when the schema gains an event or a field that the
// plain structs do not carry, or when two fields are swapped.
func TestEveryFieldOfEveryEventSurvives(t *testing.T) {
	kinds := new(ebbv1.Event).ProtoReflect().Descriptor().Fields()
	for i := range kinds.Len() {
		want := &ebbv1.Event{}
		new(filler).fill(want.ProtoReflect().Mutable(kinds.Get(i)).Message())
		plain, err := codec.DecodeEvent(want)
		if err != nil {
			t.Fatalf("%s: %v", kinds.Get(i).Name(), err)
		}
		if diff := cmp.Diff(want, codec.EncodeEvent(plain), protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", kinds.Get(i).Name(), diff)
		}
	}
}

// neverLogged are the fields that only old logs have, or only the API's answers.
var neverLogged = []protoreflect.FullName{"ebb.v1.Rise.orglinear_weight", "ebb.v1.Invoice.corrections"}

// A filler gives every field a value of its own.
type filler struct{ n int }

func (f *filler) fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if slices.Contains(neverLogged, field.FullName()) {
			continue
		}
		if field.IsList() {
			list := m.Mutable(field).List()
			list.Append(f.value(field, list.NewElement()))
		} else {
			m.Set(field, f.value(field, m.NewField(field)))
		}
	}
}

func (f *filler) value(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	f.n++
	if field.Kind() == protoreflect.MessageKind {
		f.fill(empty.Message())
		return empty
	}
	if strings.HasSuffix(string(field.Name()), "month") {
		return protoreflect.ValueOf(rating.Month(2026*12 + f.n).String())
	}
	if field.Name() == "charge_id" {
		return protoreflect.ValueOf(fmt.Sprint(f.n, ".2.3"))
	}
	if field.Name() == "occasions" { // a set, which holds only those that exist
		return protoreflect.ValueOf(ebbv1.Occasion_OCCASION_BUDGET.Number())
	}
	if field.Name() == "traceparent" {
		return protoreflect.ValueOf(fmt.Sprintf("00-%032x-%016x-01", f.n, f.n+1))
	}
	return protoreflect.ValueOf(map[protoreflect.Kind]any{
		protoreflect.BoolKind:   true,
		protoreflect.EnumKind:   protoreflect.EnumNumber(f.n),
		protoreflect.Int32Kind:  int32(f.n),
		protoreflect.Int64Kind:  int64(f.n),
		protoreflect.Uint32Kind: uint32(f.n),
		protoreflect.Uint64Kind: uint64(f.n),
		protoreflect.DoubleKind: float64(f.n),
		protoreflect.StringKind: string(field.FullName()),
		protoreflect.BytesKind:  bytes.Repeat([]byte{byte(f.n)}, 32),
	}[field.Kind()])
}

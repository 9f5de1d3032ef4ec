package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// strictJSON refuses what it does not understand, and says which field is wrong and what it takes.
type strictJSON struct{ runtime.JSONPb }

func newJSON() *strictJSON { return &strictJSON{runtime.JSONPb{MarshalOptions: codec.JSON}} }

func (j *strictJSON) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(into any) error {
		body, err := io.ReadAll(r)
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return fmt.Errorf("the body is too large, expected at most %d bytes", tooLarge.Limit)
		}
		message, ok := into.(proto.Message)
		if err != nil || !ok || len(body) == 0 {
			return err
		}
		if protojson.Unmarshal(body, message) != nil { // its own error may quote a secret
			return diagnose(body, message)
		}
		return nil
	})
}

// strictQuery does for a URL's parameters what strictJSON does for a body.
type strictQuery struct{}

func (strictQuery) Parse(message proto.Message, values url.Values, filter *utilities.DoubleArray) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, err := findField(message, name)
		if err != nil {
			return err
		}
		if given := len(values[name]); given > 1 && !field.IsList() {
			return fmt.Errorf("%s is given %d times, expected once", name, given)
		}
		if slices.ContainsFunc(values[name], func(value string) bool { return !utf8.ValidString(value) }) {
			return fmt.Errorf("%s is not valid UTF-8", name)
		}
		if new(runtime.DefaultQueryParser).Parse(message, url.Values{name: values[name]}, filter) != nil {
			if holdsText(field) {
				return fmt.Errorf("%s cannot be given as a parameter", name)
			}
			return fmt.Errorf("%s is %.60q, expected %s", name, strings.Join(values[name], ","), expected(field, false))
		}
	}
	return nil
}

// pathMismatch is how grpc-gateway refuses a part of a path. Only numbers can fail so.
var pathMismatch = lazy.Regexp(`^type mismatch, parameter: (\w+),`)

func restError(
	ctx context.Context, mux *runtime.ServeMux, marshaler runtime.Marshaler, w http.ResponseWriter, r *http.Request,
	err error,
) {
	if found := pathMismatch().FindStringSubmatch(status.Convert(err).Message()); found != nil {
		err = apierror.Invalid("%s, in the path, is not a whole number from 0 to 4294967295", found[1])
	}
	runtime.DefaultHTTPErrorHandler(ctx, mux, marshaler, w, r, err)
}

func findField(message proto.Message, name string) (protoreflect.FieldDescriptor, error) {
	fields := message.ProtoReflect().Descriptor().Fields()
	known := make([]string, fields.Len())
	for i := range known {
		field := fields.Get(i)
		known[i] = field.TextName()
		if name == field.TextName() || name == field.JSONName() {
			return field, nil
		}
	}
	return nil, fmt.Errorf("%.60q is not a field, expected one of: %s", name, strings.Join(known, ", "))
}

func expected(field protoreflect.FieldDescriptor, list bool) string {
	switch kind := field.Kind(); {
	case field.IsMap():
		return "an object, each value " + expected(field.MapValue(), false)
	case list:
		return "a list, each item " + expected(field, false)
	case kind == protoreflect.EnumKind:
		var names []string
		for i, values := 1, field.Enum().Values(); i < values.Len(); i++ {
			names = append(names, string(values.Get(i).Name()))
		}
		return "one of " + strings.Join(names, ", ")
	case kind == protoreflect.MessageKind && field.Message().Name() == "Duration":
		return `seconds in a string, such as "3600s"`
	case kind == protoreflect.MessageKind && field.Message().Name() == "Timestamp":
		return `a time such as "2026-01-31T22:00:00Z"`
	case kind == protoreflect.MessageKind && field.Message().Name() == "FieldMask":
		return `names in camel case in a string, such as "name,timeLimit"`
	case kind == protoreflect.MessageKind && field.Message().Name() == "Dependency":
		return `an object such as {"job_id": "17", "condition": "CONDITION_ENDED"}`
	case kind == protoreflect.MessageKind:
		return "an object"
	case kind == protoreflect.StringKind:
		return "a string"
	case kind == protoreflect.BoolKind:
		return "true or false"
	case kind == protoreflect.DoubleKind:
		return "a number"
	case kind == protoreflect.Uint32Kind:
		return "a whole number from 0 to 4294967295"
	}
	return "a whole number"
}

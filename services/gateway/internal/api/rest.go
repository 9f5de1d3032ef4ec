package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// strictJSON refuses what it does not understand, and says which field is wrong and what it takes.
type strictJSON struct{ runtime.JSONPb }

func newJSON() *strictJSON { return &strictJSON{runtime.JSONPb{MarshalOptions: wire.JSON}} }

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
		if err := protojson.Unmarshal(body, message); err != nil {
			return diagnose(body, message, err)
		}
		return nil
	})
}

// diagnose tries each field alone to find the one at fault.
func diagnose(body []byte, message proto.Message, cause error) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("the body is not JSON at byte %d: %w", syntax.Offset, err)
		}
		return errors.New("the body is not a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, err := findField(message, name)
		if err != nil {
			return err
		}
		if protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s}", name, fields[name]), message) != nil {
			return fmt.Errorf("%s is %.60s, expected %s", name, fields[name], expected(field, field.IsList()))
		}
	}
	return cause
}

// strictQuery does for a URL's parameters what strictJSON does for a body.
type strictQuery struct{}

func (strictQuery) Parse(message proto.Message, values url.Values, filter *utilities.DoubleArray) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, err := findField(message, name)
		if err != nil {
			return err
		}
		if new(runtime.DefaultQueryParser).Parse(message, url.Values{name: values[name]}, filter) != nil {
			return fmt.Errorf("%s is %.60q, expected %s", name, strings.Join(values[name], ","), expected(field, false))
		}
	}
	return nil
}

func findField(message proto.Message, name string) (protoreflect.FieldDescriptor, error) {
	fields := message.ProtoReflect().Descriptor().Fields()
	known := make([]string, fields.Len())
	for i := range known {
		field := fields.Get(i)
		if known[i] = field.TextName(); name == field.TextName() || name == field.JSONName() {
			return field, nil
		}
	}
	return nil, fmt.Errorf("%.60q is not a field, expected one of: %s", name, strings.Join(known, ", "))
}

func expected(field protoreflect.FieldDescriptor, list bool) string {
	switch kind := field.Kind(); {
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
	case kind == protoreflect.MessageKind:
		return `a time such as "2026-01-31T22:00:00Z"`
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

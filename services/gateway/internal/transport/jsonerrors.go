package transport

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// diagnose says what is wrong with a body that protojson has refused, by trying each field alone.
func diagnose(body []byte, message proto.Message) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))); ok {
		return fmt.Errorf("the body is not JSON at byte %d", syntax.Offset)
	}
	body = bytes.TrimSpace(body)
	if body[0] != '{' {
		return errors.New("the body is not a JSON object")
	}
	given := map[protoreflect.Descriptor]string{} // fields, and the oneofs that they fill
	for name, value := range members(body) {
		field, err := findField(message, name)
		if err != nil {
			return err
		}
		if given[field] != "" {
			return fmt.Errorf("%s is given twice, expected once", field.TextName())
		}
		given[field] = name
		if oneof := field.ContainingOneof(); oneof != nil && string(value) != "null" {
			if given[oneof] != "" {
				return fmt.Errorf("%s and %s are both given, expected one of them", given[oneof], name)
			}
			given[oneof] = name
		}
		if !accepts(message, name, "%s", value) {
			return diagnoseField(message, field, name, value)
		}
	}
	return errors.New("the body does not fit the request; see the API's schema")
}

func diagnoseField(
	message proto.Message, field protoreflect.FieldDescriptor, name string, value json.RawMessage,
) error {
	switch {
	case field.IsMap() && value[0] == '{':
		for key, item := range members(value) {
			if !accepts(message, name, `{"k":%s}`, item) {
				key, _, _ = strings.Cut(key, "=") // lest it be a whole NAME=secret
				return fmt.Errorf("%s[%.60q] is %s, expected %s",
					name, key, describe(field, item), expected(field.MapValue(), false))
			}
		}
		return fmt.Errorf("%s has a key that is repeated or is not valid Unicode", name)
	case field.IsList() && value[0] == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items) // it is valid JSON
		for i, item := range items {
			if !accepts(message, name, "[%s]", item) {
				return fmt.Errorf("%s[%d] is %s, expected %s", name, i, describe(field, item), expected(field, false))
			}
		}
	}
	return fmt.Errorf("%s is %s, expected %s", name, describe(field, value), expected(field, field.IsList()))
}

// accepts reports whether a field takes a value, set in a frame such as "[%s]".
func accepts(message proto.Message, name, frame string, value json.RawMessage) bool {
	return protojson.Unmarshal(fmt.Appendf(nil, "{%q:"+frame+"}", name, value), message) == nil
}

// members yields those of a valid object in order, with repeats, which a map would hide.
func members(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(object))
		for _, err := decoder.Token(); err == nil && decoder.More(); {
			key, _ := decoder.Token()
			name, _ := key.(string)
			var value json.RawMessage
			if decoder.Decode(&value) != nil || !yield(name, value) {
				return
			}
		}
	}
}

// holdsText reports whether a field could hold a secret.
func holdsText(field protoreflect.FieldDescriptor) bool {
	return field.IsMap() || field.Kind() == protoreflect.StringKind || field.Kind() == protoreflect.BytesKind
}

// describe quotes a value only where no secret belongs, and otherwise names its type.
func describe(field protoreflect.FieldDescriptor, value json.RawMessage) string {
	switch first := value[0]; {
	case first == '{':
		return "an object"
	case first == '[':
		return "a list"
	case !utf8.Valid(value):
		return "not valid Unicode"
	case !holdsText(field) || first == 'n':
		return fmt.Sprintf("%.60s", value)
	case first == 't' || first == 'f':
		return "true or false"
	case first != '"':
		return "a number"
	case protojson.Unmarshal(value, new(wrapperspb.StringValue)) != nil:
		return "not valid Unicode"
	}
	return "a string"
}

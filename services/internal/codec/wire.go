// Package codec converts between the plain structs that the services' cores use and their protobuf forms. Domain enums
// have the same numbers as the API's enums, so they convert directly.
package codec

import (
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// JSON is how the API's messages are printed: with the proto field names, and with zero values.
var JSON = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}

// ErrorText returns an error's message without the prefix that gRPC adds.
func ErrorText(err error) string { return status.Convert(err).Message() }

// FormatHead writes a head of the log as POSITION:HASH.
func FormatHead(head *ebbv1.Head) string {
	return fmt.Sprintf("%d:%s", head.GetPosition(), head.GetHash())
}

// DecodeCommit returns an entry of the log as plain events.
func DecodeCommit(entry events.Entry) (event.Commit, error) {
	commit := event.Commit{Position: uint64(entry.Position), Time: entry.Time()}
	if read := entry.Commit.GetReadPosition(); read < commit.Position {
		commit.Unread = commit.Position - 1 - read
	}
	for _, encoded := range entry.Commit.GetEvents() {
		e, err := DecodeEvent(encoded)
		if err != nil {
			return event.Commit{}, fmt.Errorf("commit %d: %w", entry.Position, err)
		}
		commit.Events = append(commit.Events, e)
	}
	return commit, nil
}

// DecodeEvent returns the plain form of an event.
func DecodeEvent(encoded *ebbv1.Event) (event.Event, error) {
	for _, decode := range [...]func(*ebbv1.Event) event.Event{
		decodeAttemptEvent, decodeJobEvent, decodeSweepEvent, decodeBillingEvent, decodeClusterEvent, decodeDrainEvent,
		decodeGPUEvent, decodeThrashEvent, decodeProgressEvent, decodeTokenEvent, decodeDeliveryEvent, decodeAdvice,
		decodeOutageEvent, decodeRepairEvent, decodeRequeueEvent, decodeSuspicionEvent, decodeBridgeEvent,
		decodeReservationEvent, decodeAccountEvent, decodeNotificationEvent,
	} {
		if e := decode(encoded); e != nil {
			return e, nil
		}
	}
	return nil, fmt.Errorf("an unknown event: %w", events.ErrNewerFormat)
}

// EncodeEvent returns the protobuf form of an event.
func EncodeEvent(e event.Event) *ebbv1.Event {
	for _, encode := range [...]func(event.Event) *ebbv1.Event{
		encodeAttemptEvent, encodeJobEvent, encodeSweepEvent, encodeBillingEvent, encodeClusterEvent, encodeDrainEvent,
		encodeGPUEvent, encodeThrashEvent, encodeProgressEvent, encodeTokenEvent, encodeDeliveryEvent, encodeAdvice,
		encodeOutageEvent, encodeRepairEvent, encodeRequeueEvent, encodeSuspicionEvent, encodeBridgeEvent,
		encodeReservationEvent, encodeAccountEvent, encodeNotificationEvent,
	} {
		if encoded := encode(e); encoded != nil {
			return encoded
		}
	}
	panic(fmt.Sprintf("%T has no wire form", e))
}

// Each converts the items of a list. An empty list becomes nil.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// EncodeTime leaves the zero time out.
func EncodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// DecodeTime returns the zero time for one that was left out.
func DecodeTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// EncodeDuration leaves zero out.
func EncodeDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// EncodeAttemptID returns the protobuf form of an id.
func EncodeAttemptID(id work.AttemptID) *ebbv1.AttemptId {
	return &ebbv1.AttemptId{Job: uint64(id.Job), Number: uint32(id.Number)}
}

// DecodeAttemptID returns the plain form of an id.
func DecodeAttemptID(id *ebbv1.AttemptId) work.AttemptID {
	return work.AttemptID{Job: work.JobID(id.GetJob()), Number: int(id.GetNumber())}
}

// EncodeExitCode leaves NoExitCode out.
func EncodeExitCode(code work.ExitCode) *int32 { return omit[int32](code, work.NoExitCode) }

// EncodeDevices returns the protobuf form of device indices.
func EncodeDevices(devices []int) []uint32 { return Each(devices, cast[uint32, int]) }

// DecodeDevices returns the plain form of device indices.
func DecodeDevices(devices []uint32) []int { return Each(devices, cast[int, uint32]) }

type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64
}

func cast[To, From integer](n From) To { return To(n) }

func retype[To, From ~string](text From) To { return To(text) }

// omit and restore map between a field with presence and a value that stands for its absence.
func omit[To, From integer](value, absent From) *To {
	if value == absent {
		return nil
	}
	return new(To(value))
}

func restore[To, From integer](field *From, absent To) To {
	if field == nil {
		return absent
	}
	return To(*field)
}

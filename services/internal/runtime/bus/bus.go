// Package bus sends commands and queries to the service that handles them, as requests and replies over the Bus port.
package bus

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A Service is named alike as a writer of the log and as the receiver of commands.
type Service string

// The services that write the log.
const (
	Placement       Service = "placement"
	DemandEstimator Service = "demand-estimator"
	QuotaAllocator  Service = "quota-allocator"
	PreemptionCost  Service = "preemption-cost"
	Billing         Service = "billing"
	Delivery        Service = "delivery"
	Gateway         Service = "gateway"
)

// Ledger takes commands, but writes nothing to the log.
const Ledger Service = "ledger"

// Subject is where the service's leader takes commands.
func (s Service) Subject() port.Subject { return "ebb.command." + port.Subject(s) }

// KindOf names what a command asks for, such as "submit".
func KindOf(command *busv1.Command) string {
	message := command.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); field != nil {
		return string(field.Name())
	}
	return "unknown"
}

// Answer sends the reply to a command.
func Answer(command *port.Message, reply *busv1.Reply) error {
	data, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	return command.Reply(data)
}

// Refuse returns the reply for a command that failed.
func Refuse(err error) *busv1.Reply {
	return &busv1.Reply{
		Kind: &busv1.Reply_Refusal{
			Refusal: &busv1.Refusal{Code: uint32(status.Code(Status(err))), Message: codec.ErrorText(err)},
		},
	}
}

// Busy returns the reply for a command that there was no room for, and so is worth sending again.
func (s Service) Busy() *busv1.Reply {
	reply := Refuse(status.Errorf(codes.ResourceExhausted,
		"%s has more commands waiting than it takes; try again shortly", s))
	reply.GetRefusal().Busy = true
	return reply
}

// Status returns a refusal, or any other error, as a gRPC status.
func Status(err error) error {
	code := status.Code(err)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		code = map[refusal.Kind]codes.Code{
			refusal.Invalid:  codes.InvalidArgument,
			refusal.Unfit:    codes.FailedPrecondition,
			refusal.NotFound: codes.NotFound,
			refusal.Full:     codes.ResourceExhausted,
			refusal.Denied:   codes.PermissionDenied,
			refusal.Stale:    codes.Aborted,
		}[refused.Kind]
	}
	return status.Error(code, codec.ErrorText(err))
}

// WriteFailed is the subject on which a service says that it could not write the log.
const WriteFailed = "ebb.write-failed"

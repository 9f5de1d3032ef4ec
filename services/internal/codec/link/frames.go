package link

import (
	"fmt"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Open is a client's first frame.
func Open(request *ebbv1.SessionRequest) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Open{Open: request}}
}

// Opened is a worker's first frame, unless it refuses.
func Opened(offset int64) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Opened{Opened: &ebbv1.SessionOpened{Offset: offset}}}
}

// Input carries standard input, or keys.
func Input(data []byte) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Input{Input: data}}
}

// Output carries standard output, or what a terminal shows.
func Output(data []byte) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Output{Output: data}}
}

// ErrorOutput carries standard error.
func ErrorOutput(data []byte) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_ErrorOutput{ErrorOutput: data}}
}

// End follows the last output.
func End(code work.ExitCode) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_End{End: &ebbv1.SessionEnd{ExitCode: int32(code)}}}
}

// Refusal says why a worker will not serve a session, or no longer does.
func Refusal(format string, args ...any) *ebbv1.SessionFrame {
	return &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_Refusal{Refusal: fmt.Sprintf(format, args...)}}
}

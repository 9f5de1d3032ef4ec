package transport

import (
	"log"
	"log/slog"
	"strings"
)

// errorLog keeps what any stranger can cause, such as a failed handshake, out of the usual log.
func errorLog(logger *slog.Logger) *log.Logger { return log.New(errorLogWriter{logger}, "", 0) }

type errorLogWriter struct{ logger *slog.Logger }

func (w errorLogWriter) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.Contains(text, "panic") ||
		strings.Contains(text, "Accept error") {
		w.logger.Error(text)
	} else {
		w.logger.Debug(text)
	}
	return len(line), nil
}

package container

import "errors"

func stage(_, _ string) error { return errors.ErrUnsupported }

func unstage(string) error { return nil }

package config

import (
	"errors"

	"github.com/remora-ray/remora/internal/model/gang"
)

func (s *Settings) setScheduler(name string) (err error) {
	s.Scheduler = nil
	if name != "" {
		s.Scheduler, err = gang.Named(name)
	}
	return err
}

// chooseScheduler settles the three ways to ask for one.
func (s *Settings) chooseScheduler() error {
	switch native := s.Gates[GateNativeGangs]; {
	case s.impliesVolcano && s.Scheduler != nil:
		return errors.New("--enable-batch-scheduler and --batch-scheduler exclude each other; keep the second")
	case native && (s.impliesVolcano || s.Scheduler != nil):
		return errors.New("the gate " + GateNativeGangs + " and a batch scheduler exclude each other")
	case native:
		s.Scheduler = gang.Native{Version: gang.NativeBeta}
	case s.impliesVolcano:
		s.Scheduler = gang.Volcano{}
		s.warn("--enable-batch-scheduler is deprecated; use --batch-scheduler=volcano")
	}
	return nil
}

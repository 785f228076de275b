package config

import (
	"errors"
	"flag"

	"github.com/remora-ray/remora/internal/model/gang"
)

func (s *Settings) bindGangFlags(flags *flag.FlagSet) {
	flags.Func("batch-scheduler", "The `scheduler` that starts a cluster's pods together: volcano, yunikorn, kai-scheduler or scheduler-plugins.",
		func(name string) (err error) {
			if s.Scheduler = nil; name != "" {
				s.Scheduler, err = gang.Named(name)
			}
			return err
		})
	flags.BoolVar(&s.impliesVolcano, "enable-batch-scheduler", false, "Deprecated: the same as --batch-scheduler=volcano.")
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

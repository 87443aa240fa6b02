# frozen_string_literal: true

# RSpec has no JUnit report of its own, so this listener writes what portable/results/journal.py reads.
class SpikeRSpec
  ROOT = "#{ENV['SPIKE_ROOT']}/"

  def initialize
    @journal = File.open("#{ENV['SPIKE_OUT']}/rspec.jsonl", 'a')
    @journal.sync = true
    write('begin')
  end

  def example_started(notice)
    write('start', id(notice.example))
  end

  def example_passed(notice)
    write('passed', id(notice.example))
  end

  def example_pending(notice)
    write('skipped', id(notice.example))
  end

  def close(_notice)
    write('end')
  end

  def example_failed(notice)
    write('failed', id(notice.example), "#{notice.exception.class}: #{notice.exception.message}")
  end

  def message(notice)
    file = notice.message[/An error occurred while loading (\S+)\.$/, 1]
    write('unloaded', relative(file), notice.message) if file
  end

  private

  def relative(file)
    File.expand_path(file).delete_prefix(ROOT)
  end

  # A one-line example has no description until it has run.
  def id(example)
    @ids ||= {}.compare_by_identity
    @ids[example] ||= "#{relative(example.metadata[:rerun_file_path])}::#{example.full_description.strip}"
  end

  def write(*fields)
    quoted = [Process.pid, *fields, '', ''].first(4).map do |field|
      text = field.to_s.dup.force_encoding('UTF-8').scrub[0, 1600]
      %("#{text.gsub(/["\\\x00-\x1f]/) { |sign| format('\u%04x', sign.ord) }}")
    end
    @journal.write("[#{quoted.join(',')}]\n")
  end
end

# The reporter is made only once the project's settings are read, and they may choose its output.
if ENV['SPIKE_OUT'] && !ENV['SPIKE_NESTED']
  ENV['SPIKE_NESTED'] = '1'
  RSpec::Core::Reporter.prepend(Module.new do
    def initialize(*)
      super
      register_listener($spike_rspec ||= SpikeRSpec.new, *SpikeRSpec.public_instance_methods(false))
    end

    def fail_fast_limit_met?
      false
    end
  end)
end

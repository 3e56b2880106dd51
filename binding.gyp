# llama.cpp is built by CMake, so `node-gyp rebuild` hands the whole build to CMakeLists.txt.
# This file is not published: npm would run it on every install.
{
  'targets': [{
    'target_name': 'molace',
    'type': 'none',
    'win_delay_load_hook': 'false',
    'actions': [{
      'action_name': 'cmake',
      'inputs': ['CMakeLists.txt'],
      # Nothing writes this file, so the action always runs, and CMake decides what is out of date.
      'outputs': ['<(INTERMEDIATE_DIR)/always'],
      'action': [
        'node',
        '<(module_root_dir)/scripts/rebuild.mjs',
        '--arch=<(target_arch)',
        '--directory=<(module_root_dir)',
      ],
    }],
  }],
}

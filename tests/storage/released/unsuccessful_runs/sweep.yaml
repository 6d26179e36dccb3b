format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.13.0+cpu, numba: 0.68.1,
  numpy: 2.4.6, gymnasium: 1.4.0}
commands:
- overrides: ['env=toy_envs.py:Slider', env.max_episode_steps=5, 'env.kwargs.fault=null,raise,nan_reward',
    steps=500, ppo.n_steps=128, 'gae_lambda=0.5,1', seeds=2]
  settings:
    env: toy_envs.py:Slider
    env.max_episode_steps: 5
    env.wrappers: null
    env.kwargs.fault: [none, raise, nan_reward]
    gamma: 0.99
    gae_lambda: [0.5, 1]
    value_lambda: null
    steps: 500
    n_envs: 1
    normalize: true
    engine: compiled
    source: s8e0b49fa82c9
    numerics: 1
    ppo.learning_rate: 0.0003
    ppo.n_steps: 128
    ppo.batch_size: 64
    ppo.n_epochs: 10
    ppo.clip_range: 0.2
    ppo.clip_range_vf: null
    ppo.normalize_advantage: true
    ppo.ent_coef: 0
    ppo.vf_coef: 0.5
    ppo.max_grad_norm: 0.5
    ppo.use_sde: false
    ppo.sde_sample_freq: -1
    ppo.target_kl: null
    ppo.net_arch: '[64,64]'
    ppo.activation_fn: tanh
    ppo.ortho_init: true
    ppo.log_std_init: 0
  seeds: 0 1
  cells: c8157d53ea21b c4baab3217b3f cad854615002f cb6adc3e2a3c9 cac0effdcada1 c9e02881b60b3
  options: [--timeout, '60']
  origins:
  - env: toy_envs.py:Slider
    wrappers: ''
    source: s8e0b49fa82c9
    places: [toy_envs.py, /project/toy_envs.py]
    cells: c8157d53ea21b c4baab3217b3f cad854615002f cb6adc3e2a3c9 cac0effdcada1 c9e02881b60b3

format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.16.0, numba: 0.68.1,
  numpy: 2.5.5, gymnasium: 1.4.0}
commands:
- overrides: ['env=CartPole-v1,/project/corridor.py:Corridor', steps=512, ppo.n_steps=128,
    ppo.n_epochs=2, 'ppo.net_arch=[4]', ppo.learning_rate=0.01, 'gae_lambda=0.5,1',
    seeds=2, engine=sb3]
  settings:
    env: [CartPole-v1, 'corridor.py:Corridor']
    env.max_episode_steps: null
    env.wrappers: null
    gamma: 0.99
    gae_lambda: [0.5, 1]
    value_lambda: null
    steps: 512
    n_envs: 1
    normalize: true
    engine: sb3
    source: [null, sc3c50f1b56a0]
    numerics: 1
    ppo.learning_rate: 0.01
    ppo.n_steps: 128
    ppo.batch_size: 64
    ppo.n_epochs: 2
    ppo.clip_range: 0.2
    ppo.clip_range_vf: null
    ppo.normalize_advantage: true
    ppo.ent_coef: 0
    ppo.vf_coef: 0.5
    ppo.max_grad_norm: 0.5
    ppo.use_sde: false
    ppo.sde_sample_freq: -1
    ppo.target_kl: null
    ppo.net_arch: '[4]'
    ppo.activation_fn: tanh
    ppo.ortho_init: true
    ppo.log_std_init: 0
  seeds: 0 1
  cells: ca078fbd111f4 cc8e6d00c3104 c779a9ee25f55 c49d6d860f53e
  options: []
  origins:
  - env: CartPole-v1
    wrappers: ''
    source: ''
    places: ['', '']
    cells: ''
  - env: corridor.py:Corridor
    wrappers: ''
    source: sc3c50f1b56a0
    places: [corridor.py, /project/corridor.py]
    cells: c779a9ee25f55 c49d6d860f53e
